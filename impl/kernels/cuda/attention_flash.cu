// Attention on tensor cores, after FlashAttention 2: each warp keeps its queries, their scores and
// their sums in registers, while the block copies keys and values in behind the arithmetic.
//
// In a product's fragments, lane l has rows l / 4 and l / 4 + 8, and columns 2 (l % 4) and the
// next.
#include "impl/kernels/cuda/attention_tile.cuh"

namespace jagbench::cuda {
namespace {

/// Heads are padded with zeros to `kSize`. A warp has `kStrips` strips of 16 queries: two halve its
/// reads of shared memory, and one wastes less on short items.
template <class T, int kSize, int kStrips, bool kHasBlockMask>
struct Flash {
  static constexpr bool kBlockMask = kHasBlockMask;
  static constexpr int kThreads = 128;
  static constexpr int kResident = kSize * kStrips <= 64 ? 3 : 2;
  static constexpr int kWarpQueries = 16 * kStrips;
  static constexpr int kQueries = kWarpQueries * kThreads / kWarp;
  static constexpr int kPacksInRow = kSize / 8;
  /// The spare pack puts the eight rows of a matrix in different banks.
  using Row = uint4[kPacksInRow + 1];
  using Tile = QueryTile<T, kQueries, kBlockMask>;
  using Queries = uint32_t[kStrips][kSize / 16][4];
  using Scores = float[kStrips][kKeysInTile / 8][4];
  using Sums = float[kStrips][kSize / 8][4];
  using Softmax = RunningSoftmax[2 * kStrips];

  struct Shared {
    Row q[kQueries];
    Row k[kKeysInTile];
    Row v[kKeysInTile];
  };

  Heads heads;
  int64_t tiles;
  const RowSpan* blocks;

  JAGBENCH_DEVICE void operator()(const Batch<4>& batch) const {
    const Tile tile = Tile::of(batch, heads, tiles, block_index(), blocks);
    if (tile.queries.count == 0) return;
    Shared& shared = shared_as<Shared>();
    const auto start_keys = [&](int64_t first) {
      const int count = tile.keys_from(first);
      start_rows<kKeysInTile>(shared.k, tile.k, first, count == kKeysInTile,
                              [&](int row) { return row < count; });
    };
    start_rows<kQueries>(shared.q, tile.q, 0, false,
                         [&](int row) { return row < tile.queries.count; });
    if (tile.key_end > 0) start_keys(0);
    await_copies();
    __syncthreads();
    Queries queries;
    read_queries(shared, queries);

    Sums sums = {};
    Softmax softmax;
    // A warp with no query still helps to copy.
    const bool has_queries = first_query() < tile.queries.count;
#pragma unroll 1
    for (int64_t first = 0; first < tile.key_end; first += kKeysInTile) {
      const uint64_t real = tile.real_keys(first);
      // Zeros for padding, since a weight of 0 would not hide a NaN.
      start_rows<kKeysInTile>(shared.v, tile.v, first, real == ~uint64_t{0},
                              [&](int row) { return (real >> row & 1) != 0; });
      Scores scores = {};
      if (has_queries) score(shared, queries, scores);
      await_copies();
      __syncthreads();
      if (first + kKeysInTile < tile.key_end) start_keys(first + kKeysInTile);
      if (has_queries) {
        if (kBlockMask || tile.seen_by(first_query(), first, real) != ~uint64_t{0})
          hide(tile, first, real, scores);
        weigh(scores, softmax, sums);
        accumulate(shared, scores, sums);
      }
      await_copies();
      __syncthreads();
    }
    // Found again, since keeping what only `write` needs would spill registers in the loop.
    if (has_queries)
      write(Tile::of(batch, heads, tiles, block_index(), blocks), shared, softmax, sums);
  }

  static JAGBENCH_DEVICE int first_query() { return thread_index() / kWarp * kWarpQueries; }

  /// Rows that are not wanted, and columns beyond the head, become zeros.
  template <int kRows, class Wanted>
  JAGBENCH_DEVICE void start_rows(Row* to, const HeadRows<const T>& from, int64_t first,
                                  bool all_wanted, Wanted wanted) const {
    constexpr int kRowsAtOnce = kThreads / kPacksInRow;
    const int pack = thread_index() % kPacksInRow;
    const int top = thread_index() / kPacksInRow;
    const T* source = from[first + top] + pack * 8;
    if (all_wanted && heads.size == kSize) {
      return each<kRows / kRowsAtOnce>([&](int i) {
        start_copy(&to[top + i * kRowsAtOnce][pack], source, true);
        source += kRowsAtOnce * from.pitch;
      });
    }
#pragma unroll 1
    for (int row = top; row < kRows; row += kRowsAtOnce, source += kRowsAtOnce * from.pitch) {
      const bool copied = pack * 8 < heads.size && wanted(row);
      start_copy(&to[row][pack], copied ? source : from[first], copied);
    }
  }

  JAGBENCH_DEVICE void read_queries(const Shared& shared, Queries& queries) const {
    const uint32_t signs = heads.sign < 0 ? 0x80008000U : 0;
    each<kStrips>([&](int strip) {
      each<kSize / 16>([&](int step) {
        const int row = first_query() + 16 * strip + lane_index() % 16;
        load_matrices<false>(queries[strip][step], &shared.q[row][2 * step + lane_index() / 16]);
        each<4>([&](int i) { queries[strip][step][i] ^= signs; });
      });
    });
  }

  static JAGBENCH_DEVICE void score(const Shared& shared, const Queries& queries, Scores& scores) {
    const int lane = lane_index();
    each<kSize / 16>([&](int step) {
      each<kKeysInTile / 16>([&](int pair) {
        uint32_t keys[4];
        load_matrices<false>(
            keys, &shared.k[16 * pair + lane / 16 * 8 + lane % 8][2 * step + lane / 8 % 2]);
        each<kStrips>([&](int strip) {
          multiply_add<T>(scores[strip][2 * pair], queries[strip][step], keys[0], keys[1]);
          multiply_add<T>(scores[strip][2 * pair + 1], queries[strip][step], keys[2], keys[3]);
        });
      });
    });
  }

  /// Calls `visit(element, its column less this lane's first)` along one of this lane's rows.
  template <int kGroups, class Visit>
  static JAGBENCH_DEVICE void along_row(float (&fragments)[kStrips][kGroups][4], int row,
                                        Visit visit) {
    each<2 * kGroups>(
        [&](int i) { visit(fragments[row / 2][i / 2][row % 2 * 2 + i % 2], i / 2 * 8 + i % 2); });
  }

  static JAGBENCH_DEVICE int query_of(int row) {
    return first_query() + 8 * row + lane_index() / 4;
  }

  static JAGBENCH_DEVICE void hide(const Tile& tile, int64_t first, uint64_t real, Scores& scores) {
    each<2 * kStrips>([&](int row) {
      const uint64_t seen = tile.seen_by(query_of(row), first, real) >> (lane_index() % 4 * 2);
      along_row(scores, row, [&](float& score, int key) {
        if ((seen >> key & 1) == 0) score = -INFINITY;
      });
    });
  }

  /// Turns scores into weights, and brings the sums to their scale.
  JAGBENCH_DEVICE void weigh(Scores& scores, Softmax& softmax, Sums& sums) const {
    const auto peaks = peaks_across<4>(Floats<2 * kStrips>::of([&](int row) {
      float peak = -INFINITY;
      along_row(scores, row, [&](float score, int /*key*/) { peak = fmaxf(peak, score); });
      return peak;
    }));
    each<2 * kStrips>([&](int row) {
      const float correction = softmax[row].raise_peak(peaks[row], heads.factor);
      along_row(sums, row, [&](float& sum, int /*column*/) { sum *= correction; });
      along_row(scores, row, [&](float& score, int /*key*/) {
        score = softmax[row].weight_of(score, heads.factor);
      });
    });
  }

  /// Two neighbouring fragments of scores are, as they lie, one left factor.
  static JAGBENCH_DEVICE void accumulate(const Shared& shared, const Scores& weights, Sums& sums) {
    each<kKeysInTile / 16>([&](int step) {
      uint32_t left[kStrips][4];
      each<4 * kStrips>([&](int i) {
        const float* pair = weights[i / 4][2 * step + i % 4 / 2] + i % 2 * 2;
        left[i / 4][i % 4] = narrow_pair<T>(pair[0], pair[1]);
      });
      each<kSize / 16>([&](int pair) {
        uint32_t values[4];
        load_matrices<true>(values,
                            &shared.v[16 * step + lane_index() % 16][2 * pair + lane_index() / 16]);
        each<kStrips>([&](int strip) {
          multiply_add<T>(sums[strip][2 * pair], left[strip], values[0], values[1]);
          multiply_add<T>(sums[strip][2 * pair + 1], left[strip], values[2], values[3]);
        });
      });
    });
  }

  /// By way of the warp's own rows of q, so that each store is 16 bytes.
  JAGBENCH_DEVICE void write(const Tile& tile, Shared& shared, const Softmax& softmax,
                             const Sums& sums) const {
    const auto totals = totals_across<4>(softmax);
    __syncwarp();
    each<2 * kStrips>([&](int row) {
      const float inverse = 1 / totals[row];
      each<kPacksInRow>([&](int pack) {
        const float* pair = sums[row / 2][pack] + row % 2 * 2;
        reinterpret_cast<uint32_t*>(&shared.q[query_of(row)][pack])[lane_index() % 4] =
            narrow_pair<T>(weighted_mean(pair[0], totals[row], inverse),
                           weighted_mean(pair[1], totals[row], inverse));
      });
    });
    __syncwarp();
    each<kWarpQueries * kPacksInRow / kWarp>([&](int i) {
      const int row = first_query() + (i * kWarp + lane_index()) / kPacksInRow;
      const int pack = lane_index() % kPacksInRow;
      if (row < tile.queries.count && pack * 8 < heads.size)
        at(reinterpret_cast<uint4*>(tile.y[row]), pack) = shared.q[row][pack];
    });
  }
};

template <class Body>
void run_flash(const Heads& heads, const AttentionOperands& operands) {
  const int64_t tiles = Chunks<Body::kQueries>{1}.count(operands[0]);
  run_attention(Body{heads, tiles, operands[0].blocks}, tiles * heads.count, operands);
}

/// Below this mean length, too much of each item's last tile of 128 would be empty.
constexpr int64_t kLongItem = 256;

template <class T, bool kBlockMask>
void choose_tiles(const Heads& heads, const AttentionOperands& operands) {
  if (heads.size <= 32) return run_flash<Flash<T, 32, 1, kBlockMask>>(heads, operands);
  if (heads.size > 64)
    return run_flash<Flash<T, kLargestFlashHead, 1, kBlockMask>>(heads, operands);
  if (operands[0].total_rows() >= kLongItem * operands[0].count)
    return run_flash<Flash<T, 64, 2, kBlockMask>>(heads, operands);
  run_flash<Flash<T, 64, 1, kBlockMask>>(heads, operands);
}

template <class T>
void choose_mask(const Heads& heads, const AttentionOperands& operands) {
  (operands[0].blocks != nullptr ? choose_tiles<T, true> : choose_tiles<T, false>)(heads, operands);
}

}  // namespace

void attend_on_tensor_cores(DType dtype, const Heads& heads, const AttentionOperands& operands) {
  (dtype == DType::bf16 ? choose_mask<BFloat16> : choose_mask<Float16>)(heads, operands);
}

}  // namespace jagbench::cuda
