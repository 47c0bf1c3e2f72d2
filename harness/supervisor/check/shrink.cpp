#include "harness/supervisor/check/shrink.h"

#include "impl/core/concatenation.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr int kMostTries = 400;
/// Of all the examples that are tried. It amounts to a few seconds.
constexpr int64_t kMostWeightTried = 6'000'000;
/// A longer dim is cut only at its ends, which finds a limit on its size by bisection.
constexpr int64_t kMostPlaces = 64;

/// `tensor` without entries [first, first + count) of `dim`, or as many of them as it has.
Tensor without(const Tensor& tensor, int dim, int64_t first, int64_t count) {
  const int64_t size = tensor.shape()[dim];
  const int64_t begin = std::min(first, size);
  const int64_t end = std::min(first + count, size);
  return Concatenation({tensor.narrow(dim, 0, begin), tensor.narrow(dim, end, size - end)}, dim)
      .materialise();
}

/// What is cut: items, the rows of one item, or columns.
struct Cut {
  enum class Kind : uint8_t { items, rows, columns } kind;
  int64_t item;
  int64_t extent;
  int64_t first = 0;
  int64_t count = 0;

  /// Every dim after `from` that is as long as the columns being cut is taken for the same dim.
  Tensor columns_of(Tensor tensor, int from) const {
    for (int dim = from; kind == Kind::columns && dim < tensor.rank(); ++dim) {
      if (tensor.shape()[dim] == extent) tensor = without(tensor, dim, first, count);
    }
    return tensor;
  }

  Value of(const Value& value, const Operand& operand) const {
    if (!operand.is_ragged()) {
      const bool per_item = operand.role == Role::per_item;
      return {value.name, per_item && kind == Kind::items
                              ? without(value.dense(), 0, first, count)
                              : columns_of(value.dense(), per_item ? 1 : 0)};
    }
    std::vector<Tensor> items;
    for (int64_t i = 0; i < value.tensor_count(); ++i) {
      const int64_t number = operand.first_item + i;
      if (kind == Kind::items && number >= first && number < first + count) continue;
      const Tensor tensor = value.tensor(i);
      items.push_back(kind == Kind::rows && number == item ? without(tensor, 0, first, count)
                                                           : columns_of(tensor, 1));
    }
    return {value.name, Ragged::list(std::move(items))};
  }
};

int64_t size_of(const Example& example) {
  int64_t size = example.problem.batch();
  for (const Operand& input : example.problem.inputs)
    size += input.elements() + input.lengths.total();
  return size;
}

class Shrinker {
 public:
  Shrinker(Example example, const std::function<bool(const Example&)>& still_fails)
      : best_(std::move(example)), still_fails_(still_fails) {}

  Example run() {
    for (int64_t before = INT64_MAX; size_of(best_) < before;) {
      before = size_of(best_);
      cut_down({Cut::Kind::items, 0, best_.problem.batch()});
      const Dims& row = best_.problem.inputs.front().shape;
      cut_down({Cut::Kind::columns, 0, row.rank() > 0 ? row[row.rank() - 1] : 0});
      for (int64_t item = 0; item < best_.problem.batch(); ++item)
        cut_down({Cut::Kind::rows, item, best_.problem.extent(item).rows});
    }
    return best_;
  }

 private:
  bool is_spent() const { return tries_ >= kMostTries || weight_tried_ >= kMostWeightTried; }

  void cut_down(Cut cut) {
    // A batch of no items could not say how wide its rows are, and no columns leave nothing to see.
    const int64_t least = cut.kind == Cut::Kind::rows ? 0 : 1;
    for (cut.count = ceil_div(cut.extent, 2); cut.count > 0; cut.count /= 2) {
      for (cut.first = cut.extent - cut.count;
           cut.first >= 0 && cut.extent - cut.count >= least && !is_spent();
           cut.first -= cut.count) {
        const bool inner = cut.first > 0 && cut.first + cut.count < cut.extent;
        if (inner && cut.extent > kMostPlaces) cut.first = 0;
        if (attempt(cut)) cut.extent -= cut.count;
      }
    }
  }

  bool attempt(const Cut& cut) {
    ++tries_;
    const Problem& problem = best_.problem;
    Example smaller;
    for (size_t i = 0; i < problem.inputs.size(); ++i)
      smaller.inputs.push_back(cut.of(best_.inputs[i], problem.inputs[i]));
    try {
      smaller.problem =
          make_problem(*problem.op, describe(smaller.inputs), problem.params, problem.pass);
    } catch (const InputError&) {
      return false;
    }
    if (size_of(smaller) >= size_of(best_)) return false;
    weight_tried_ += weight_of(smaller.problem);
    if (!still_fails_(smaller)) return false;
    best_ = std::move(smaller);
    return true;
  }

  Example best_;
  const std::function<bool(const Example&)>& still_fails_;
  int tries_ = 0;
  int64_t weight_tried_ = 0;
};

}  // namespace

int64_t weight_of(const Problem& problem) {
  constexpr int64_t kElementsATensor = 16;
  constexpr double kFlopsAnElement = 256;
  int64_t weight = static_cast<int64_t>(work_of(problem).flops / kFlopsAnElement);
  for (const Operand& input : problem.inputs)
    weight += input.elements() + kElementsATensor * input.lengths.size();
  return weight;
}

Example shrink(Example example, const std::function<bool(const Example&)>& still_fails) {
  std::ranges::sort(example.inputs, {},
                    [&](const Value& value) { return &example.problem.input(value.name); });
  return Shrinker(std::move(example), still_fails).run();
}

}  // namespace jagbench
