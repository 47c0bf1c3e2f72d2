// Attention's gradients in f32 arithmetic. Heads of more than 64 take several blocks, one for each
// slice of the gradients, which all compute the scores.
#include "impl/kernels/cuda/attention_backward.cuh"
#include "impl/kernels/cuda/attention_squares.cuh"

namespace jagbench::cuda {
namespace {

__host__ JAGBENCH_DEVICE int slices_of(Side side, const Heads& heads) {
  return squares_in(side == Side::keys ? greatest(heads.size, heads.value_size) : heads.size);
}

template <class T, Side kOwnSide>
struct PlainBackward {
  static constexpr Side kSide = kOwnSide;
  static constexpr bool kOfKeys = kSide == Side::keys;
  static constexpr int kThreads = kSquareThreads;
  static constexpr int kResident = 2;
  static constexpr int kGradients = kOfKeys ? 2 : 1;

  struct Shared {
    Square own[2];
    Square others[2];
    Square weights;
    /// Of the tile of queries, whichever side that is.
    Statistic statistics[kTileRows];
    /// Kept here, since registers for what the loop seldom needs would spill.
    Tile tile;
  };

  BackwardPlan plan;
  TileNumbers<kTileRows> tiles;

  JAGBENCH_DEVICE void operator()(const Batch<6>& batch) const {
    const LaunchSide all{kSide, batch, plan};
    const auto slices = static_cast<unsigned>(slices_of(kSide, plan.heads));
    const int slice = static_cast<int>(blockIdx.x % slices);
    const Tile tile = all.tile(tiles, blockIdx.x / slices);
    if (tile.count == 0) return;
    Shared& shared = shared_as<Shared>();
    const Sight sight = all.sight(tile.segment);
    const RowSpan others = sight.computed_for(tile);
    const RowSpan seen = sight.seen_by(tile.row(least(patch_top() + across() % 4, tile.count - 1)));
    const int real_end = least(others.end, sight.real_others());
    if (thread_index() == 0) shared.tile = tile;
    if constexpr (!kOfKeys) {
      const int index = thread_index() / 4;
      const Statistic statistic = all.complete_statistic<T, 4>(tile, index, slice == 0);
      if (thread_index() % 4 == 0) shared.statistics[index] = statistic;
    }

    const bool has_rows = warp_has_rows(tile.count);
    const int squares = squares_in(greatest(plan.heads.size, plan.heads.value_size));
    bool has_own = false;
    Patch gradients[kGradients] = {};
#pragma unroll 1
    for (int head = tile.group * all.other_heads(); head < (tile.group + 1) * all.other_heads();
         ++head) {
#pragma unroll 1
      for (int first = others.begin; first < others.end; first += kTileRows) {
        // The scores and the products of grad_y and v, and then what `differentiate` makes of them.
        Patch both[2] = {};
#pragma unroll 1
        for (int step = 1; step <= squares; ++step) {
          // The block's own slice comes last, so that it is still there to be summed.
          const int square = slice + step - (slice + step < squares ? 0 : squares);
          __syncthreads();
          if (!has_own) read_own(all, shared, square);
          read_others(all, shared, square, head, {first, real_end});
          has_own = squares == 1;
          __syncthreads();
          each<2>([&](int i) {
            if (has_rows)
              add_dot_products(shared.own[i], shared.others[i], square, all.size(i), both[i]);
          });
        }
        if (!has_rows) continue;
        each<16>([&](int n) {
          const int query = kOfKeys ? across() + kLanesAcross * (n % 4) : patch_top() + n / 4;
          differentiate(plan.heads, shared.statistics[query], both[0][n / 4][n % 4],
                        both[1][n / 4][n % 4]);
        });
        each<kGradients>([&](int i) {
          each<4>([&](int row) { hide_unseen(seen, row, first, 0, both[1 - i][row]); });
          if (i > 0) __syncwarp();
          add_weighted(both[1 - i], shared.weights, shared.others[i], others.end - first,
                       slice * kTileRows + 4 * across() < all.size(i), gradients[i]);
        });
      }
    }
    // Found again, since no barrier has followed the shared one if the tile saw nothing.
    const Tile own = all.tile(tiles, blockIdx.x / slices);
    each<kGradients>([&](int i) {
      store_patch(gradients[i], slice, all.size(i), own.count,
                  own.in<T>(batch[4 + i], all.size(i)));
    });
  }

  static JAGBENCH_DEVICE void read_own(const LaunchSide& all, Shared& shared, int square) {
    const Tile tile = shared.tile;
    each<2>([&](int i) {
      read_square(shared.own[i], square, all.size(i), tile.count,
                  tile.in<const T>(all.batch[i], all.size(i)));
    });
  }

  /// From the beginning of `rows`. Those past their end become zeros.
  static JAGBENCH_DEVICE void read_others(const LaunchSide& all, Shared& shared, int square,
                                          int head, RowSpan rows) {
    const int64_t segment = shared.tile.segment;
    each<2>([&](int i) {
      const HeadRows<const T> from(all.batch[2 + i], segment, head * all.size(i));
      read_square(shared.others[i], square, all.size(i), rows.end - rows.begin,
                  [&](int row) { return from(rows.begin + row); });
    });
    if (kOfKeys && thread_index() < kTileRows) {
      const int query = rows.begin + thread_index();
      shared.statistics[thread_index()] =
          query < rows.end ? at(all.statistics(segment, head), query) : Statistic{};
    }
  }
};

}  // namespace

void differentiate_plainly(DType dtype, Side side, const BackwardPlan& plan,
                           const BackwardOperands& operands) {
  const int slices = slices_of(side, plan.heads);
  with_float_type(dtype, [&]<class T>(T /*type*/) {
    if (side == Side::keys)
      return run_backward<PlainBackward<T, Side::keys>>(plan, operands, slices);
    run_backward<PlainBackward<T, Side::queries>>(plan, operands, slices);
  });
}

}  // namespace jagbench::cuda
