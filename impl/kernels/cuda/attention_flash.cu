// Attention on tensor cores, after FlashAttention 2: each warp keeps its queries, their scores and
// their sums in registers, while the block copies keys and values in behind the arithmetic.
#include "impl/kernels/cuda/attention_forward.cuh"
#include "impl/kernels/cuda/attention_fragments.cuh"

namespace jagbench::cuda {
namespace {

/// Two strips halve a warp's reads of shared memory, and one wastes less on short items.
template <class T, int kSize, int kValueSize, int kStrips>
struct Flash {
  static constexpr int kThreads = kFlashThreads;
  static constexpr int kResident = kSize * kStrips <= 64 ? 3 : 2;
  static constexpr int kWarpQueries = 16 * kStrips;
  static constexpr int kQueries = kWarpQueries * kThreads / kWarp;
  /// Pages and pieces are for decoding, which has one strip. Two have no registers to spare.
  static constexpr bool kDecodes = kStrips == 1;
  using Scores = Fragments<kStrips, kTileRows>;
  using Sums = Fragments<kStrips, kValueSize>;
  using Softmax = RunningSoftmax[2 * kStrips];

  struct Shared {
    SharedRow<kSize> q[kQueries];
    SharedRow<kSize> k[kTileRows];
    SharedRow<kValueSize> v[kTileRows];
    /// Where the keys of this tile and the next lie in a cache.
    int64_t slots[2][kTileRows];
    /// Kept here, since registers for what only `write` needs would spill in the loop.
    QueryTile tile;
  };

  ForwardPlan plan;
  TileNumbers<kQueries> tiles;

  JAGBENCH_DEVICE void operator()(const Batch<5>& batch) const {
    const LaunchKeys all{batch, plan};
    const Heads& heads = plan.heads;
    const QueryTile tile = QueryTile::of(all, tiles, blockIdx.x);
    if (tile.count == 0) return;
    Shared& shared = shared_as<Shared>();
    start_rows<kQueries>(shared.q, heads.size, tile.count, tile.in<const T>(batch[0], heads.size));
    if (thread_index() == 0) shared.tile = tile;

    const Sight sight = all.sight(tile.segment);
    const RowSpan keys = overlap(sight.computed_for(tile), tile.share);
    const int own_index = least(first_query() + lane_index() % kWarpQueries, tile.count - 1);
    const RowSpan seen = overlap(sight.seen_by(tile.row(own_index)), keys);
    // Padding's values become zeros, since a weight of 0 would not hide a NaN.
    const int value_end = least(keys.end, sight.real_others());
    const HeadRows<const T> k(batch[1], tile.segment, tile.group * heads.size);
    const HeadRows<const T> v(batch[2], tile.segment, tile.group * heads.value_size);

    // The last warps look up the pages, since in decoding only the first has queries.
    const bool paged = kDecodes && all.are_paged();
    const int64_t* pages = batch[4].data<const int64_t>(tile.segment);
    const int own_key = thread_index() - (kThreads - kTileRows);
    const auto find_slot = [&](int first) -> int64_t {
      return paged && own_key >= 0 && first + own_key < keys.end
                 ? slot_of(plan.paging, pages, first + own_key)
                 : 0;
    };
    const auto slots_from = [&](int first) { return shared.slots[first / kTileRows & 1]; };
    const auto start = [&](auto* to, const HeadRows<const T>& from, int size, int first, int end) {
      if (paged) {
        const int64_t* slots = slots_from(first);
        start_rows<kTileRows>(to, size, end - first, [&](int row, int column) {
          return from.in_slot(slots[row], column);
        });
      } else {
        start_rows<kTileRows>(to, size, end - first,
                              [&](int row, int column) { return from(first + row, column); });
      }
    };
    if (paged) {
      if (own_key >= 0) slots_from(keys.begin)[own_key] = find_slot(keys.begin);
      __syncthreads();
    }
    start(shared.k, k, heads.size, keys.begin, keys.end);
    await_copies();
    __syncthreads();
    LeftFactor queries[kStrips][kSize / 16];
    each<kStrips * kSize / 16>([&](int i) {
      queries[i % kStrips][i / kStrips] = signed_queries(shared, i % kStrips, i / kStrips);
    });

    Sums sums = {};
    Softmax softmax;
    // A warp with no query still helps to copy.
    const bool has_queries = first_query() < tile.count;
#pragma unroll 1
    for (int first = keys.begin; first < keys.end; first += kTileRows) {
      const int next = first + kTileRows;
      start(shared.v, v, heads.value_size, first, value_end);
      const int64_t slot = find_slot(next);
      Scores scores;
      if (has_queries) {
        scores = {};
        add_dot_products<T>([&](int strip, int step) { return queries[strip][step]; }, shared.k,
                            scores);
      }
      if (paged && own_key >= 0) slots_from(next)[own_key] = slot;
      await_copies();
      __syncthreads();
      if (next < keys.end) start(shared.k, k, heads.size, next, keys.end);
      if (has_queries) {
        hide_unseen<kStrips, kTileRows>(seen, first, [&](int row, uint32_t bits) {
          scores.along_row(row, [&](float& score, int number) {
            if ((bits >> number & 1) == 0) score = -INFINITY;
          });
        });
        weigh(scores, softmax, sums);
        add_weighted<T>(scores, shared.v, sums);
      }
      await_copies();
      __syncthreads();
    }
    if (has_queries) write(batch, shared, softmax, sums);
  }

  static JAGBENCH_DEVICE int first_query() { return thread_index() / kWarp * kWarpQueries; }

  JAGBENCH_DEVICE LeftFactor signed_queries(const Shared& shared, int strip, int step) const {
    LeftFactor factor = LeftFactor::of(shared.q + first_query() + 16 * strip, step);
    each<4>([&](int i) { factor.words[i] ^= plan.heads.sign < 0 ? 0x80008000U : 0; });
    return factor;
  }

  /// Turns scores into weights, and brings the sums to their scale.
  JAGBENCH_DEVICE void weigh(Scores& scores, Softmax& softmax, Sums& sums) const {
    const float factor = plan.heads.factor;
    const auto own_peaks = Floats<2 * kStrips>::of([&](int row) {
      float peak = -INFINITY;
      scores.along_row(row, [&](float score, int /*number*/) { peak = fmaxf(peak, score); });
      return peak;
    });
    const auto peaks = peak_across(own_peaks, 4);
    each<2 * kStrips>([&](int row) {
      sums.scale_row(row, softmax[row].raise_peak(peaks[row], factor));
      scores.along_row(row, [&](float& score, int /*number*/) {
        score = softmax[row].weight_of(score, factor);
      });
    });
  }

  JAGBENCH_DEVICE void write(const Batch<5>& batch, Shared& shared, const Softmax& softmax,
                             Sums& sums) const {
    const QueryTile tile = shared.tile;
    const int size = plan.heads.value_size;
    const auto totals = totals_across<4>(softmax);
    each<2 * kStrips>([&](int row) {
      const int index = first_query() + fragment_row(row);
      if (index < tile.count && lane_index() % 4 == 0)
        tile.keep(plan, batch[0], index, {softmax[row].peak, totals[row]});
    });
    if (kDecodes && tile.is_piece()) {
      return each<2 * kStrips>([&](int row) {
        const int index = first_query() + fragment_row(row);
        float* to = tile.sums_of(plan, index);
        sums.along_row(row, [&](float sum, int number) {
          if (index < tile.count && number / 2 * 8 < size) at(to, fragment_column(number)) = sum;
        });
      });
    }
    each<2 * kStrips>([&](int row) {
      const float inverse = 1 / totals[row];
      sums.along_row(
          row, [&](float& sum, int /*number*/) { sum = weighted_mean(sum, totals[row], inverse); });
    });
    const auto y = tile.in<T>(batch[3], size);
    store_rows<T>(sums, shared.q + first_query(), size, tile.count - first_query(),
                  [&](int row, int column) { return y(first_query() + row, column); });
  }
};

/// Below this mean of queries times heads in a group, too much of each item's last tile of 128
/// would be empty.
constexpr int64_t kLongItem = 256;

}  // namespace

void attend_on_tensor_cores(DType dtype, const ForwardPlan& plan, const ForwardOperands& operands) {
  const Segments& q = operands[0];
  const bool suits_two_strips = plan.paging.offsets == nullptr && plan.split.pieces == 0 &&
                                q.total_rows() * plan.heads.in_group >= kLongItem * q.count;
  with_flash_head(dtype, plan.heads, [&]<class T, class Size>(T /*type*/, Size /*size*/) {
    constexpr int kSize = Size::value;
    if constexpr (kSize == 64) {
      if (suits_two_strips) return run_forward<Flash<T, kSize, kSize, 2>>(plan, operands);
    }
    if (plan.heads.size > kLargestFlashHead)
      return run_forward<Flash<T, kLargestFlashKey, kLargestFlashHead, 1>>(plan, operands);
    run_forward<Flash<T, kSize, kSize, 1>>(plan, operands);
  });
}

}  // namespace jagbench::cuda
