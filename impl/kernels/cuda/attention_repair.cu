// A block-diagonal mask gives other items' keys a weight of 0, which hides any finite value but not
// a NaN or an infinity. So rows of y that are all finite are right. A warp reads each row, and
// computes any other again from its own item's keys alone.
#include "impl/kernels/cuda/attention_tile.cuh"

namespace jagbench::cuda {
namespace {

template <class T>
struct Repair {
  static constexpr int kThreads = 128;
  static constexpr int kResident = 6;
  static constexpr int kRows = kThreads / kWarp;
  static constexpr bool kBlockMask = true;

  Heads heads;
  const RowSpan* blocks;

  /// Rows are counted through all the segments, which have no gaps between them.
  JAGBENCH_DEVICE void operator()(const Batch<4>& batch) const {
    const int64_t row = block_index() * kRows + thread_index() / kWarp;
    if (row >= batch[0].before(batch[0].count) || is_finite(batch[3].data<const T>(0, row))) return;
    __syncwarp();
    const RowSpan item = at(blocks, row);
    const int64_t place = row % batch[0].uniform_rows;
    const int64_t first_key = row - place + item.begin;
    const int64_t keys =
        (heads.causal ? least<int64_t>(place + 1, item.end) : item.end) - item.begin;
    for (int64_t head = 0; head < heads.count; ++head) {
      const int64_t group_column = head / heads.in_group * heads.size;
      const T* q = batch[0].data<const T>(0, row) + head * heads.size;
      for (int64_t column = lane_index(); column - lane_index() < heads.size; column += kWarp) {
        const float y = attend_to(q, {batch[1], 0, first_key, group_column},
                                  {batch[2], 0, first_key, group_column}, keys, column);
        if (column < heads.size) store_one(y, batch[3].data<T>(0, row), head * heads.size + column);
      }
    }
  }

  /// It takes the whole warp.
  JAGBENCH_DEVICE bool is_finite(const T* row) const {
    const int64_t width = heads.count * heads.size;
    bool finite = true;
    for (int64_t i = lane_index() * kPackOf<T>; i < width; i += kWarp * kPackOf<T>) {
      const int count = count_before<kPackOf<T>>(i, width);
      const auto values = widen(load(row + i, count));
      each<kPackOf<T>>([&](int j) { finite &= j >= count || fabsf(values[j]) <= FLT_MAX; });
    }
    return ballot(!finite) == 0;
  }

  /// One column of one head's result. Each lane scores a key, and then sums its own column.
  JAGBENCH_DEVICE float attend_to(const T* q, const HeadRows<const T>& k,
                                  const HeadRows<const T>& v, int64_t keys, int64_t column) const {
    RunningSoftmax softmax[1];
    float sum = 0;
    for (int64_t first = 0; first < keys; first += kWarp) {
      const int count = count_before<kWarp>(first, keys);
      const float score = lane_index() < count ? score_of(q, k[first + lane_index()]) : -INFINITY;
      sum *= softmax[0].raise_peak(peaks_across<kWarp>(Floats<1>::all(score))[0], heads.factor);
      const float own = softmax[0].weight_of(score, heads.factor);
      for (int key = 0; key < count; ++key) {
        const float weight = shuffle(own, key);
        if (column < heads.size) sum += weight * load_one(v[first + key], column);
      }
    }
    const float total = totals_across<kWarp>(softmax)[0];
    return weighted_mean(sum, total, 1 / total);
  }

  JAGBENCH_DEVICE float score_of(const T* q, const T* key) const {
    float score = 0;
    for (int64_t i = 0; i < heads.size; ++i)
      score += heads.sign * load_one(q, i) * load_one(key, i);
    return score;
  }
};

}  // namespace

void repair_leaks(DType dtype, const Heads& heads, const AttentionOperands& operands) {
  with_float_type(dtype, [&]<class T>(T /*type*/) {
    run_attention(Repair<T>{heads, operands[0].blocks},
                  ceil_div(operands[0].total_rows(), Repair<T>::kRows), operands);
  });
}

}  // namespace jagbench::cuda
