// Attention in f32 arithmetic, for any dtype, head size and alignment. A thread has 4 by 4 of a
// tile of scores, and of the sums. A head of more than 64 takes several blocks, one for each 64
// columns of y, which all compute the scores.
#include "impl/kernels/cuda/attention_tile.cuh"

namespace jagbench::cuda {
namespace {

constexpr int kSide = kKeysInTile;
constexpr int kLanesAcross = kSide / 4;

struct alignas(16) Quad : Floats<4> {};
/// The spare quad puts neighbouring rows in different banks.
using Square = Quad[kSide][kLanesAcross + 1];

template <class T, bool kHasBlockMask>
struct Plain {
  static constexpr bool kBlockMask = kHasBlockMask;
  static constexpr int kThreads = kLanesAcross * kLanesAcross;
  static constexpr int kResident = 2;
  using Tile = QueryTile<T, kSide, kBlockMask>;
  using Block = Floats<4>[4];

  struct Shared {
    Square q;
    /// Keys, and then in their place the weights.
    Square k;
    Square v;
  };

  Heads heads;
  int64_t tiles;
  int64_t slices;
  const RowSpan* blocks;

  JAGBENCH_DEVICE void operator()(const Batch<4>& batch) const {
    const Tile tile = Tile::of(batch, heads, tiles, block_index() / slices, blocks);
    if (tile.queries.count == 0) return;
    const int64_t column = block_index() % slices * kSide;
    Shared& shared = shared_as<Shared>();
    // The same for a whole warp.
    const bool has_queries =
        thread_index() / kWarp * (4 * kWarp / kLanesAcross) < tile.queries.count;
    Block sums = {};
    RunningSoftmax softmax[4];
#pragma unroll 1
    for (int64_t first = 0; first < tile.key_end; first += kSide) {
      const uint64_t real = tile.real_keys(first);
      const auto is_real_key = [&](int row) { return (real >> row & 1) != 0; };
      Block scores = {};
#pragma unroll 1
      for (int64_t part = 0; part < heads.size; part += kSide) {
        __syncthreads();
        if (first == 0 || slices > 1)
          read(shared.q, tile.q, 0, part, heads.sign,
               [&](int row) { return row < tile.queries.count; });
        read(shared.k, tile.k, first, part, 1, is_real_key);
        if (part == 0) read(shared.v, tile.v, first, column, 1, is_real_key);
        __syncthreads();
        if (has_queries) score(shared, (count_before<kSide>(part, heads.size) + 3) / 4, scores);
      }
      __syncthreads();
      if (!has_queries) continue;
      weigh(tile, first, real, scores, softmax, sums, shared.k);
      __syncwarp();
      if (column + 4 * across() < heads.size)
        accumulate(shared, (tile.keys_from(first) + 3) / 4, sums);
    }
    // Found again, since keeping what only `write` needs would spill registers in the loop.
    if (has_queries)
      write(Tile::of(batch, heads, tiles, block_index() / slices, blocks), column, softmax, sums);
  }

  /// This thread's queries are the four from here. Its keys are `across()` and every 16th after,
  /// and its columns of y are the quad `across()`.
  static JAGBENCH_DEVICE int first_query() { return thread_index() / kLanesAcross * 4; }
  static JAGBENCH_DEVICE int across() { return thread_index() % kLanesAcross; }

  /// Columns from `column` of rows from `first`, times `sign`. Rows that are not wanted become
  /// zeros, and quads beyond the head are left as they are.
  template <class Wanted>
  JAGBENCH_DEVICE void read(Square& to, const HeadRows<const T>& from, int64_t first,
                            int64_t column, float sign, Wanted wanted) const {
    column += 4 * across();
    const int count = count_before<4>(column, heads.size);
    if (count == 0) return;
    const T* source = from[first + first_query()] + column;
#pragma unroll 2
    for (int row = first_query(); row < first_query() + 4; ++row, source += from.pitch) {
      const Floats<4> values = read_quad(source, wanted(row) ? count : 0);
      to[row][across()] = {Floats<4>::of([&](int j) { return values[j] * sign; })};
    }
  }

  static JAGBENCH_DEVICE Floats<4> read_quad(const T* from, int count) {
    if constexpr (std::is_same_v<T, float>) return widen(load(from, count));
    return Floats<4>::of([&](int i) { return i < count ? load_one(from, i) : 0; });
  }

  static JAGBENCH_DEVICE void score(const Shared& shared, int quads, Block& scores) {
#pragma unroll 1
    for (int quad = 0; quad < quads; ++quad) {
      Quad keys[4];
      each<4>([&](int j) { keys[j] = shared.k[across() + kLanesAcross * j][quad]; });
      each<4>([&](int i) {
        const Quad query = shared.q[first_query() + i][quad];
        each<16>([&](int n) { scores[i][n % 4] += query[n / 4] * keys[n % 4][n / 4]; });
      });
    }
  }

  JAGBENCH_DEVICE void weigh(const Tile& tile, int64_t first, uint64_t real, Block& scores,
                             RunningSoftmax (&softmax)[4], Block& sums, Square& weights) const {
    const Floats<4> peaks = peaks_across<kLanesAcross>(Floats<4>::of([&](int i) {
      const uint64_t seen = tile.seen_by(first_query() + i, first, real) >> across();
      float peak = -INFINITY;
      each<4>([&](int j) {
        if ((seen >> (kLanesAcross * j) & 1) == 0) scores[i][j] = -INFINITY;
        peak = fmaxf(peak, scores[i][j]);
      });
      return peak;
    }));
    each<4>([&](int i) {
      const float correction = softmax[i].raise_peak(peaks[i], heads.factor);
      each<4>([&](int j) {
        sums[i][j] *= correction;
        weights[first_query() + i][(across() + kLanesAcross * j) / 4].values[across() % 4] =
            softmax[i].weight_of(scores[i][j], heads.factor);
      });
    });
  }

  static JAGBENCH_DEVICE void accumulate(const Shared& shared, int quads, Block& sums) {
#pragma unroll 1
    for (int quad = 0; quad < quads; ++quad) {
      Quad values[4];
      each<4>([&](int key) { values[key] = shared.v[4 * quad + key][across()]; });
      each<4>([&](int i) {
        const Quad weights = shared.k[first_query() + i][quad];
        each<16>([&](int n) { sums[i][n % 4] += weights[n / 4] * values[n / 4][n % 4]; });
      });
    }
  }

  JAGBENCH_DEVICE void write(const Tile& tile, int64_t column, const RunningSoftmax (&softmax)[4],
                             const Block& sums) const {
    const Floats<4> totals = totals_across<kLanesAcross>(softmax);
    column += 4 * across();
    each<4>([&](int i) {
      const float inverse = 1 / totals[i];
      each<4>([&](int j) {
        if (first_query() + i < tile.queries.count && column + j < heads.size)
          store_one(weighted_mean(sums[i][j], totals[i], inverse), tile.y[first_query() + i],
                    column + j);
      });
    });
  }
};

}  // namespace

void attend_plainly(DType dtype, const Heads& heads, const AttentionOperands& operands) {
  const int64_t tiles = Chunks<kSide>{1}.count(operands[0]);
  const int64_t slices = ceil_div(heads.size, kSide);
  with_float_type(dtype, [&]<class T>(T /*type*/) {
    const RowSpan* mask = operands[0].blocks;
    const int64_t blocks = tiles * heads.count * slices;
    if (mask != nullptr)
      return run_attention(Plain<T, true>{heads, tiles, slices, mask}, blocks, operands);
    run_attention(Plain<T, false>{heads, tiles, slices, mask}, blocks, operands);
  });
}

}  // namespace jagbench::cuda
