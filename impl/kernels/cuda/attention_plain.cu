// Attention in f32 arithmetic. Values of more than 64 take several blocks, one for each slice of y,
// which all compute the scores.
#include "impl/kernels/cuda/attention_forward.cuh"
#include "impl/kernels/cuda/attention_squares.cuh"

namespace jagbench::cuda {
namespace {

template <class T>
struct Plain {
  static constexpr int kThreads = kSquareThreads;
  static constexpr int kResident = 2;
  static constexpr int kQueries = kTileRows;

  struct Shared {
    Square q;
    /// Keys, and then in their place the weights.
    Square k;
    Square v;
  };

  ForwardPlan plan;
  TileNumbers<kQueries> tiles;

  JAGBENCH_DEVICE void operator()(const Batch<5>& batch) const {
    const LaunchKeys all{batch, plan};
    const Heads& heads = plan.heads;
    const auto slices = static_cast<unsigned>(squares_in(heads.value_size));
    const int slice = static_cast<int>(blockIdx.x % slices);
    const QueryTile tile = QueryTile::of(all, tiles, blockIdx.x / slices);
    if (tile.count == 0) return;
    Shared& shared = shared_as<Shared>();
    const Sight sight = all.sight(tile.segment);
    const RowSpan keys = overlap(sight.computed_for(tile), tile.share);
    const int own_index = least(patch_top() + across() % 4, tile.count - 1);
    const RowSpan seen = overlap(sight.seen_by(tile.row(own_index)), keys);
    const int real_end = least(keys.end, sight.real_others());
    const auto read = [&](Square& to, const Rows& operand, int square, int size, int first) {
      const HeadRows<const T> from(operand, tile.segment, tile.group * size);
      read_square(to, square, size, real_end - first, [&](int row) {
        return all.are_paged()
                   ? from.in_slot(slot_of(plan.paging, batch[4].data<const int64_t>(tile.segment),
                                          first + row))
                   : from(first + row);
      });
    };

    const bool has_queries = warp_has_rows(tile.count);
    const int squares = squares_in(heads.size);
    Patch sums = {};
    RunningSoftmax softmax[4];
#pragma unroll 1
    for (int first = keys.begin; first < keys.end; first += kTileRows) {
      Patch scores = {};
#pragma unroll 1
      for (int square = 0; square < squares; ++square) {
        __syncthreads();
        if (first == keys.begin || squares > 1) {
          read_square(shared.q, square, heads.size, tile.count,
                      tile.in<const T>(batch[0], heads.size), heads.sign);
        }
        read(shared.k, batch[1], square, heads.size, first);
        if (square == 0) read(shared.v, batch[2], slice, heads.value_size, first);
        __syncthreads();
        if (has_queries) add_dot_products(shared.q, shared.k, square, heads.size, scores);
      }
      __syncthreads();
      if (!has_queries) continue;
      each<4>([&](int i) { hide_unseen(seen, i, first, -INFINITY, scores[i]); });
      weigh(scores, softmax, sums);
      add_weighted(scores, shared.k, shared.v, keys.end - first,
                   slice * kTileRows + 4 * across() < heads.value_size, sums);
    }
    if (has_queries) write(batch, tile, slice, softmax, sums);
  }

  /// Turns scores into weights, and brings the sums to their scale.
  JAGBENCH_DEVICE void weigh(Patch& scores, RunningSoftmax (&softmax)[4], Patch& sums) const {
    const auto own_peaks = Floats<4>::of([&](int i) {
      return fmaxf(fmaxf(scores[i][0], scores[i][1]), fmaxf(scores[i][2], scores[i][3]));
    });
    const Floats<4> peaks = peak_across(own_peaks, kLanesAcross);
    each<4>([&](int i) {
      const float correction = softmax[i].raise_peak(peaks[i], plan.heads.factor);
      each<4>([&](int j) {
        sums[i][j] *= correction;
        scores[i][j] = softmax[i].weight_of(scores[i][j], plan.heads.factor);
      });
    });
  }

  JAGBENCH_DEVICE void write(const Batch<5>& batch, const QueryTile& tile, int slice,
                             const RunningSoftmax (&softmax)[4], Patch& sums) const {
    const int size = plan.heads.value_size;
    const Floats<4> totals = totals_across<kLanesAcross>(softmax);
    each<4>([&](int i) {
      if (slice == 0 && across() == 0 && patch_top() + i < tile.count)
        tile.keep(plan, batch[0], patch_top() + i, {softmax[i].peak, totals[i]});
    });
    if (tile.is_piece()) {
      return store_patch(sums, slice, size, tile.count,
                         [&](int index) { return tile.sums_of(plan, index); });
    }
    each<4>([&](int i) {
      const float inverse = 1 / totals[i];
      each<4>([&](int j) { sums[i][j] = weighted_mean(sums[i][j], totals[i], inverse); });
    });
    store_patch(sums, slice, size, tile.count, tile.in<T>(batch[3], size));
  }
};

}  // namespace

void attend_plainly(DType dtype, const ForwardPlan& plan, const ForwardOperands& operands) {
  with_float_type(dtype, [&]<class T>(T /*type*/) {
    run_forward<Plain<T>>(plan, operands, squares_in(plan.heads.value_size));
  });
}

}  // namespace jagbench::cuda
