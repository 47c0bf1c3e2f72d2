// A block-diagonal mask gives other items' rows a weight of 0, which hides any finite value but not
// a NaN or an infinity. So rows of a result that are all finite are right. A warp reads each row,
// and computes any other again from its own item alone.
#include "impl/kernels/cuda/attention_backward.cuh"
#include "impl/kernels/cuda/attention_forward.cuh"

namespace jagbench::cuda {
namespace {

constexpr int kRepairThreads = 128;

/// The warp's row, counted through all the segments, which have no gaps between them.
JAGBENCH_DEVICE int64_t row_of_warp() {
  return block_index() * (kRepairThreads / kWarp) + thread_index() / kWarp;
}

/// It takes the whole warp.
template <class T>
JAGBENCH_DEVICE bool needs_repair(const Rows& result, int64_t width) {
  if (row_of_warp() >= result.before(result.count)) return false;
  const T* row = result.data<const T>(0, row_of_warp());
  bool finite = true;
  for (int64_t i = lane_index() * kPackOf<T>; i < width; i += kWarp * kPackOf<T>) {
    const int count = count_before<kPackOf<T>>(i, width);
    const auto values = widen(load(row + i, count));
    each<kPackOf<T>>([&](int j) { finite &= j >= count || fabsf(values[j]) <= FLT_MAX; });
  }
  const bool spoilt = ballot(!finite) != 0;
  __syncwarp();
  return spoilt;
}

template <class T>
JAGBENCH_DEVICE float dot_of(const T* a, const T* b, int size) {
  float dot = 0;
#pragma unroll 1
  for (int i = 0; i < size; ++i) dot += load_one(a, i) * load_one(b, i);
  return dot;
}

/// Each lane has the weight of one row from `first`, and sums a column of its own.
template <class T>
JAGBENCH_DEVICE float weighted_column(float weight, const HeadRows<const T>& rows, int first,
                                      int end, int column, int size) {
  float sum = 0;
#pragma unroll 1
  for (int lane = 0; lane < least(kWarp, end - first); ++lane) {
    const float its_weight = shuffle(weight, lane);
    if (column < size) sum += its_weight * load_one(rows(first + lane), column);
  }
  return sum;
}

/// Stores `value_of(head, column)` throughout the warp's row. It is called by the whole warp, so
/// also for some columns beyond `size`.
template <class T, class ValueOf>
JAGBENCH_DEVICE void rewrite(const Rows& result, int heads, int size, const ValueOf& value_of) {
  for (int head = 0; head < heads; ++head) {
    for (int column = lane_index(); column - lane_index() < size; column += kWarp) {
      const float value = value_of(head, column);
      if (column < size)
        store_one(value, result.data<T>(0, row_of_warp()), int64_t{head} * size + column);
    }
  }
}

template <class T>
struct RepairOutput {
  static constexpr int kThreads = kRepairThreads;
  static constexpr int kResident = 6;

  ForwardPlan plan;

  JAGBENCH_DEVICE void operator()(const Batch<5>& batch) const {
    const Heads& heads = plan.heads;
    if (!needs_repair<T>(batch[3], int64_t{heads.count} * heads.value_size)) return;
    const int64_t segment = row_of_warp() / batch[0].uniform_rows;
    const int row = static_cast<int>(row_of_warp() % batch[0].uniform_rows);
    const RowSpan seen = LaunchKeys{batch, plan}.sight(segment).seen_by(row);
    rewrite<T>(batch[3], heads.count, heads.value_size, [&](int head, int column) {
      const int group = head / heads.in_group;
      const T* q = batch[0].data<const T>(segment, row) + int64_t{head} * heads.size;
      const HeadRows<const T> k(batch[1], segment, group * heads.size);
      const HeadRows<const T> v(batch[2], segment, group * heads.value_size);
      RunningSoftmax softmax[1];
      float sum = 0;
      for (int first = seen.begin; first < seen.end; first += kWarp) {
        const int key = first + lane_index();
        const float score = key < seen.end ? heads.sign * dot_of(q, k(key), heads.size) : -INFINITY;
        sum *= softmax[0].raise_peak(peak_across(score, kWarp), heads.factor);
        sum += weighted_column(softmax[0].weight_of(score, heads.factor), v, first, seen.end,
                               column, heads.value_size);
      }
      const float total = totals_across<kWarp>(softmax)[0];
      return weighted_mean(sum, total, 1 / total);
    });
  }
};

template <class T>
struct RepairGradients {
  static constexpr int kThreads = kRepairThreads;
  static constexpr int kResident = 4;

  BackwardPlan plan;
  Side side;

  JAGBENCH_DEVICE void operator()(const Batch<6>& batch) const {
    const LaunchSide all{side, batch, plan};
    const int heads = plan.heads.groups * all.own_heads();
    each<2>([&](int i) {
      if (i > 0 && side != Side::keys) return;
      if (!needs_repair<T>(batch[4 + i], int64_t{heads} * all.size(i))) return;
      const int64_t segment = row_of_warp() / batch[0].uniform_rows;
      const int row = static_cast<int>(row_of_warp() % batch[0].uniform_rows);
      const RowSpan seen = all.sight(segment).seen_by(row);
      rewrite<T>(batch[4 + i], heads, all.size(i), [&](int head, int column) {
        const int first_head = head / all.own_heads() * all.other_heads();
        float sum = 0;
        for (int other = first_head; other < first_head + all.other_heads(); ++other) {
          const HeadRows<const T> rows(batch[2 + i], segment, other * all.size(i));
          for (int first = seen.begin; first < seen.end; first += kWarp) {
            const int met = least(first + lane_index(), seen.end - 1);
            const float weight = weights_of(all, segment, {row, head}, {met, other})[1 - i];
            sum += weighted_column(weight, rows, first, seen.end, column, all.size(i));
          }
        }
        return sum;
      });
    });
  }

  struct HeadOfRow {
    int row;
    int head;
  };

  /// The probability of a pair, and the gradient of its score.
  JAGBENCH_DEVICE Floats<2> weights_of(const LaunchSide& all, int64_t segment, HeadOfRow own,
                                       HeadOfRow other) const {
    Floats<2> both = Floats<2>::of([&](int i) {
      const auto elements = [&](const Rows& rows, HeadOfRow place) {
        return rows.data<const T>(segment, place.row) + int64_t{place.head} * all.size(i);
      };
      return dot_of(elements(all.batch[i], own), elements(all.batch[2 + i], other), all.size(i));
    });
    const HeadOfRow query = side == Side::keys ? other : own;
    differentiate(plan.heads, at(all.statistics(segment, query.head), query.row), both[0], both[1]);
    return both;
  }
};

/// Segments under a block-diagonal mask have no arrays to send, which spares compiling these
/// kernels a second time for a table.
template <class Body, size_t kOperands>
void run_repair(const Body& body, const std::array<Segments, kOperands>& operands) {
  Batch<kOperands> batch{};
  std::transform(operands.begin(), operands.end(), batch.operands, rows_of);
  run(OnBatch<Body, kOperands>{body, batch},
      ceil_div(operands[0].total_rows(), kRepairThreads / kWarp));
}

}  // namespace

void repair_leaks(DType dtype, const ForwardPlan& plan, const ForwardOperands& operands) {
  with_float_type(dtype, [&]<class T>(T /*type*/) { run_repair(RepairOutput<T>{plan}, operands); });
}

void repair_leaks(DType dtype, Side side, const BackwardPlan& plan,
                  const BackwardOperands& operands) {
  with_float_type(dtype, [&]<class T>(T /*type*/) {
    run_repair(RepairGradients<T>{plan, side}, operands);
  });
}

}  // namespace jagbench::cuda
