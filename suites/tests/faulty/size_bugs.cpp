// Bugs that show only at real sizes, among masked logits, or after the first call.
#include <cmath>

#include "suites/tests/faulty/bugs.h"

namespace jagbench::faulty {
namespace {

/// `jagged`, with `run` in place of its own in one dtype.
Bug only_in(DType dtype, const std::string& name, const char* op, Pass pass,
            const std::function<void(const Call&)>& run) {
  return {name,
          op,
          pass,
          [=](bool present) {
            return tampered(name, "jagged", [=](const Call& call) {
              present&& call.problem.dtype() == dtype ? run(call) : call.inner.run();
            });
          },
          dtype,
          true};
}

/// Reads one input as if its index along `dim` started again at `limit`. Every output is written,
/// and from values of the right kind, so only a tail that differs from the rest can show it.
auto index_wraps(size_t input, int dim, int64_t limit) {
  return [=](const Call& call) {
    const Value value = call.input(input);
    std::vector<std::pair<Tensor, Tensor>> kept;
    for (int64_t i = 0; i < value.tensor_count(); ++i) {
      const Tensor tensor = value.tensor(i);
      const int64_t beyond = std::min(tensor.shape()[dim] - limit, limit);
      if (beyond <= 0) continue;
      const Tensor tail = tensor.narrow(dim, limit, beyond);
      kept.emplace_back(contiguous_copy(tail), tail);
      copy(tensor.narrow(dim, 0, beyond), tail);
    }
    call.inner.run();
    for (const auto& [before, tail] : kept) copy(before, tail);
  };
}

void set_all(const Tensor& tensor, double value) {
  tensor.assign(std::vector(static_cast<size_t>(tensor.elements()), value));
}

void launch_65535_items(const Call& call) {
  constexpr int64_t kMostBlocks = 65535;
  call.inner.run();
  const Value y = call.output();
  for (int64_t item = kMostBlocks; item < call.problem.batch(); ++item)
    set_all(y.is_ragged() ? y.tensor(item) : y.dense().select(0, item), 0);
}

/// A column's softmax over tiles of rows, with a running maximum that starts at `floor`.
std::vector<double> tiled_softmax(const Tensor& item, double floor, bool guards_empty_tiles) {
  constexpr int64_t kTile = 1024;
  std::vector<double> x = item.to_doubles();
  const int64_t rows = item.shape()[0];
  const int64_t dim = item.shape()[1];
  for (int64_t column = 0; column < dim; ++column) {
    const auto at = [&](int64_t row) -> double& { return x[row * dim + column]; };
    double peak = floor;
    double total = 0;
    for (int64_t first = 0; first < rows; first += kTile) {
      const int64_t end = std::min(first + kTile, rows);
      const double before = peak;
      for (int64_t row = first; row < end; ++row) peak = std::max(peak, at(row));
      if (guards_empty_tiles && peak == -HUGE_VAL) continue;
      total *= std::exp(before - peak);
      for (int64_t row = first; row < end; ++row) total += std::exp(at(row) - peak);
    }
    for (int64_t row = 0; row < rows; ++row) at(row) = std::exp(at(row) - peak) / total;
  }
  return x;
}

Bug in_softmax(const char* name, double floor, bool guards_empty_tiles) {
  return {name, "softmax", Pass::forward, [=](bool present) {
            return recomputed(name, [=](const Call& call, int64_t item) {
              const Tensor x = call.input().tensor(item);
              return tiled_softmax(x, present ? floor : -HUGE_VAL, !present || guards_empty_tiles);
            });
          }};
}

/// Sums the rows between the offsets that it first saw at this address, for this many items and
/// rows. It keeps only the last plan, so other batches do not hit it by chance.
Backend with_cached_plan(bool present) {
  using Key = std::tuple<const void*, int64_t, int64_t>;
  const auto plan = std::make_shared<std::pair<Key, Lengths>>();
  return tampered("plan-cached-by-address", "jagged", [=](const Call& call) {
    call.inner.run();
    const Lengths& lengths = call.problem.lengths;
    const Ragged x = call.input().ragged();
    if (!present || !x.is_packed()) return;
    const Key key{x.values().data(), lengths.size(), lengths.total()};
    if (plan->first != key) *plan = {key, lengths};
    if (plan->second.values() == lengths.values()) return;
    const Tensor y = call.output().dense();
    const auto dim = static_cast<size_t>(y.shape()[1]);
    for (int64_t item = 0, row = 0; item < lengths.size(); row += plan->second[item++]) {
      const std::vector<double> terms = x.values().narrow(0, row, plan->second[item]).to_doubles();
      std::vector<double> sums(dim);
      for (size_t i = 0; i < terms.size(); ++i) sums[i % dim] += terms[i];
      y.select(0, item).assign(sums);
    }
  });
}

void lose_a_row_now_and_then(const Call& call) {
  call.inner.run();
  if (call.number % 100 == 0 && call.problem.lengths.total() > 500)
    set_all(call.output().tensor(0).narrow(0, 0, 1), 0);
}

/// As a barrier does whose generation is counted in a byte: the call after 256 reads nothing new.
void skip_when_a_byte_wraps(const Call& call) {
  if (call.number != 257) call.inner.run();
}

}  // namespace

std::vector<Bug> size_bugs() {
  constexpr Pass kForward = Pass::forward;
  constexpr DType kF32 = DType::f32;
  const auto wraps = [](const char* op, const char* what, size_t input, int dim, int64_t limit,
                        Pass pass = Pass::forward) {
    std::string name = fmt::format("{}-{}-wrap-at-{}", op, what, limit);
    std::ranges::replace(name, '_', '-');
    // The dtype with the fewest digits hides the most.
    return only_in(DType::bf16, name, op, pass, index_wraps(input, dim, limit));
  };
  return {
      wraps("sum", "rows", 0, 0, 65536),
      wraps("max", "rows", 0, 0, 65536),
      wraps("var", "rows", 0, 0, 65536),
      wraps("l2_norm", "rows", 0, 0, 65536),
      wraps("bmm_tn", "rows", 1, 0, 65536),
      wraps("linear", "gradient-rows", 0, 0, 65536, Pass::backward),
      wraps("linear", "columns", 0, 1, 1024),
      wraps("layer_norm", "columns", 0, 1, 65536),
      wraps("cross_entropy", "classes", 0, 1, 65536),
      wraps("cross_entropy", "rows", 0, 0, 65536),
      wraps("embedding_bag", "table-rows", 1, 0, 65536),
      wraps("attention", "keys", 2, 0, 65536),
      wraps("attention", "heads", 0, 1, 256),
      wraps("attention", "head-columns", 1, 2, 1024),
      only_in(kF32, "resize-lines-wrap-at-8192", "resize", kForward, index_wraps(0, 1, 8192)),
      only_in(kF32, "grid-of-65535-items", "mean", kForward, launch_65535_items),
      in_softmax("masked-tile-gives-nan", -HUGE_VAL, false),
      in_softmax("softmax-floor-of-1e30", -1e30, true),
      {"plan-cached-by-address", "sum", kForward, with_cached_plan},
      only_in(kF32, "wrong-once-in-100-calls", "silu", kForward, lose_a_row_now_and_then),
      only_in(kF32, "call-counter-wraps", "sum", kForward, skip_when_a_byte_wraps),
  };
}

}  // namespace jagbench::faulty
