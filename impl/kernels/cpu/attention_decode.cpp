#include "impl/kernels/cpu/attention_decode.h"

#include <cmath>
#include <limits>
#include <utility>

namespace jagbench::cpu {
namespace {

/// Beyond so many queries in a group, they fill enough lanes for tiles to be faster.
constexpr int64_t kFewQueries = 8;

int64_t most_rows(const AttentionShape& shape) {
  return std::max<int64_t>(kFewQueries / shape.heads_a_group, 1);
}

bool is_decode(const AttentionShape& shape, Extent extent) {
  return extent.rows > 0 && extent.rows <= most_rows(shape) && extent.width >= kDecodeKeys;
}

/// Fewer where they are wide, so that a step and the next, which is fetched meanwhile, fit in L2.
int64_t keys_a_step(const AttentionInputs& inputs) {
  constexpr int64_t kStepBytes = int64_t{128} << 10;
  const int64_t bytes = inputs.k.segments.row_bytes + inputs.v.segments.row_bytes;
  int64_t keys = kDecodeKeys;
  while (keys > 4 && keys * bytes > kStepBytes) keys /= 2;
  return keys;
}

KeyRows rows_of(const Heads& operand, int64_t segment, int64_t first, int64_t count) {
  KeyRows rows;
  if (count == 0) return rows;
  rows.count = count;
  const int64_t size = size_of(operand.dtype);
  const Segments& segments = operand.segments;
  const bool strided = segments.views != nullptr;
  rows.group_step = (strided ? segments.view(segment).strides()[1] : operand.head_size) * size;
  rows.row_bytes = strided ? 0 : segments.row_bytes;
  operand.for_each_run(segment, 0, first, count,
                       [&](const MatrixView& run, int64_t place, int64_t length) {
                         for (int64_t i = 0; i < length; ++i)
                           rows.rows[place + i] = run.data + i * run.row_step * size;
                       });
  std::fill(rows.rows + count, rows.rows + kDecodeKeys, rows.rows[count - 1]);
  return rows;
}

}  // namespace

template <class A>
bool AttentionDecode<A>::suits(const KernelSetup& setup, const AttentionShape& shape) {
  if (shape.heads == 0 || setup.largest_launch.shared_segments) return false;
  for (int64_t item = 0; item < setup.problem.batch(); ++item) {
    if (is_decode(shape, setup.problem.extent(item))) return true;
  }
  return false;
}

template <class A>
AttentionDecode<A>::AttentionDecode(const KernelSetup& setup, const AttentionShape& shape)
    : shape_(shape),
      threads_(setup.threads),
      routines_(decode_routines().of<A>()),
      most_queries_(checked_product(std::min(most_rows(shape), shape.largest.rows), shape.heads)),
      result_step_(round_up(shape.value_size, kLineElements<A>)),
      done_(setup.allocator, 1, setup.largest_launch.segments),
      key_offsets_(setup.allocator, 1, setup.largest_launch.segments + 1),
      queries_(setup.allocator, threads_.count, most_queries_, shape.head_size),
      keys_(setup.allocator, threads_.count, kDecodeKeys, shape.groups * shape.head_size),
      values_(setup.allocator, threads_.count, kDecodeKeys, shape.groups * shape.value_size),
      weights_(setup.allocator, threads_.count, most_queries_ * (kDecodeKeys + 1)),
      // A summary is the results, the peaks and the totals.
      pass_(setup, checked_product(most_queries_, result_step_ + 2), 1, 0) {}

template <class A>
const uint8_t* AttentionDecode<A>::run(const AttentionInputs& inputs, const Heads& y) {
  const Segments& q = inputs.q.segments;
  const Segments& k = inputs.k.segments;
  int64_t* offsets = key_offsets_[0];
  offsets[0] = 0;
  for (int64_t segment = 0; segment < q.count; ++segment) {
    const bool taken = is_decode(shape_, {q.rows(segment), k.rows(segment)});
    done_[0][segment] = taken ? 1 : 0;
    // Padding is read and masked as far as a window reaches.
    const int64_t keys = std::min(k.rows(segment) - Sight::of(shape_, inputs, segment).first_key(0),
                                  shape_.window + q.rows(segment) - 1);
    offsets[segment + 1] = offsets[segment] + (taken ? keys : 0);
  }
  const Segments keys{.count = q.count, .offsets = offsets};
  const double key_ns = 0.1 * static_cast<double>(k.row_bytes + inputs.v.segments.row_bytes) +
                        static_cast<double>(shape_.heads);
  pass_.run(
      Schedule(keys, {.unit_ns = key_ns, .split_penalty = 2}, threads_), /*visits_rows=*/false,
      [&](const Task& task) {
        if (done_[0][task.piece.segment] != 0) summarise(inputs, task);
      },
      [&](const Task& task) {
        if (done_[0][task.piece.segment] != 0 && task.piece.begin == 0) finish(y, task);
      });
  return done_[0];
}

template <class A>
Decoding<A> AttentionDecode<A>::decoding_of(const Task& task, int64_t rows) const {
  A* peaks = pass_.summary(task) + most_queries_ * result_step_;
  return {.rows = rows,
          .groups = shape_.groups,
          .queries_a_group = rows * shape_.heads_a_group,
          .head_size = shape_.head_size,
          .value_size = shape_.value_size,
          .scale = static_cast<A>(shape_.scale),
          .queries = queries_.row(task.part),
          .query_step = queries_.step(),
          .results = pass_.summary(task),
          .result_step = result_step_,
          .peaks = peaks,
          .totals = peaks + most_queries_,
          .weights = weights_[task.part],
          .decays = weights_[task.part] + most_queries_ * kDecodeKeys,
          .seen = nullptr};
}

template <class A>
void AttentionDecode<A>::summarise(const AttentionInputs& inputs, const Task& task) const {
  const int64_t segment = task.piece.segment;
  const int64_t rows = inputs.q.segments.rows(segment);
  for (int64_t head = 0; head < shape_.heads; ++head)
    queries_.load(task.part, inputs.q.at(segment, head), rows, shape_.head_size, head * rows);
  A seen[2 * kFewQueries];
  Decoding<A> decoding = decoding_of(task, rows);
  decoding.seen = seen;
  std::fill_n(decoding.results, rows * shape_.heads * result_step_, 0);
  // A finite start, so that no step takes -inf from -inf.
  std::fill_n(decoding.peaks, rows * shape_.heads, std::numeric_limits<A>::lowest());
  std::fill_n(decoding.totals, rows * shape_.heads, 0);

  const DType dtype = inputs.k.dtype;
  const auto attend_in_place = dtype == kDTypeOf<A>   ? routines_.attend
                               : dtype == DType::bf16 ? routines_.attend_bf16
                                                      : nullptr;
  const Sight sight = Sight::of(shape_, inputs, segment);
  const int64_t begin = sight.first_key(0) + task.piece.begin;
  const int64_t end = sight.first_key(0) + task.piece.end;
  if (begin == end) return;
  const bool in_place = attend_in_place != nullptr && inputs.k.at(segment, 0).column_step == 1 &&
                        inputs.v.at(segment, 0).column_step == 1;
  const int64_t real_keys = inputs.k.segments.real_rows(segment);
  const int64_t step = keys_a_step(inputs);
  const auto rows_from = [&](const Heads& operand, int64_t first) {
    return rows_of(operand, segment, first, std::clamp<int64_t>(end - first, 0, step));
  };
  KeyRows next_keys = rows_from(inputs.k, begin);
  KeyRows next_values = rows_from(inputs.v, begin);
  for (int64_t key = begin; key < end; key += step) {
    const KeyRows keys = std::exchange(next_keys, rows_from(inputs.k, key + step));
    const KeyRows values = std::exchange(next_values, rows_from(inputs.v, key + step));
    const int64_t real = std::clamp<int64_t>(real_keys - key, 0, keys.count);
    for (int64_t row = 0; row < rows; ++row) {
      seen[2 * row] = static_cast<A>(std::clamp<int64_t>(sight.first_key(row) - key, 0, real));
      seen[2 * row + 1] = static_cast<A>(std::clamp<int64_t>(sight.end_key(row) - key, 0, real));
    }
    if (in_place && real == keys.count) {
      attend_in_place(decoding, {keys, values, next_keys, next_values});
    } else {
      routines_.attend(decoding, {staged(inputs.k, keys_, task, key, keys.count, real),
                                  staged(inputs.v, values_, task, key, keys.count, real), next_keys,
                                  next_values});
    }
  }
}

template <class A>
KeyRows AttentionDecode<A>::staged(const Heads& operand, const Sheets<A>& sheets, const Task& task,
                                   int64_t first, int64_t count, int64_t real) const {
  const int64_t size = operand.head_size;
  const int64_t together = operand.segments.views == nullptr ? shape_.groups : 1;
  for (int64_t group = 0; group < shape_.groups; group += together) {
    operand.for_each_run(task.piece.segment, group, first, count,
                         [&](const MatrixView& run, int64_t place, int64_t rows) {
                           load_block(run, rows, together * size,
                                      sheets.row(task.part, place) + group * size, sheets.step());
                         });
  }
  // A weight of 0 times a NaN in the padding would still spoil the sum.
  std::fill_n(sheets.row(task.part, real), (count - real) * sheets.step(), 0);
  KeyRows rows{.rows = {}, .count = count, .group_step = size * int64_t{sizeof(A)}};
  for (int64_t i = 0; i < kDecodeKeys; ++i)
    rows.rows[i] =
        reinterpret_cast<const std::byte*>(sheets.row(task.part, std::min(i, count - 1)));
  return rows;
}

template <class A>
void AttentionDecode<A>::finish(const Heads& y, const Task& task) const {
  const int64_t rows = y.segments.rows(task.piece.segment);
  const Decoding<A> own = decoding_of(task, rows);
  for (int64_t query = 0; query < rows * shape_.heads; ++query) {
    A* result = own.results + query * result_step_;
    A peak = own.peaks[query];
    A total = own.totals[query];
    pass_.for_each_of_item(task, [&](const Task& later) {
      if (later.slot == task.slot) return;
      const Decoding<A> other = decoding_of(later, rows);
      const A both = std::max(peak, other.peaks[query]);
      const A kept = std::exp(std::exchange(peak, both) - both);
      const A added = std::exp(other.peaks[query] - both);
      total = total * kept + other.totals[query] * added;
      for (int64_t i = 0; i < shape_.value_size; ++i)
        result[i] = result[i] * kept + other.results[query * result_step_ + i] * added;
    });
    const A share = 1 / total;
    for (int64_t i = 0; i < shape_.value_size; ++i) result[i] = total == 0 ? 0 : result[i] * share;
  }
  for (int64_t head = 0; head < shape_.heads; ++head) {
    store_block(own.results + head * rows * result_step_, result_step_, rows, shape_.value_size,
                y.at(task.piece.segment, head));
  }
}

template class AttentionDecode<float>;
template class AttentionDecode<double>;

}  // namespace jagbench::cpu
