// Attention's gradients on tensor cores. Each warp keeps 16 rows and their gradients in registers,
// while the block copies the other side's next tile in behind the arithmetic. On the keys' side
// every product is the transpose of the queries' side's, so the code is the same.
#include "impl/kernels/cuda/attention_backward.cuh"
#include "impl/kernels/cuda/attention_fragments.cuh"

namespace jagbench::cuda {
namespace {

/// The gradients of scores are rounded before they are multiplied, and f16 has too small a range
/// for them: a scaled loss overflows it, and many keys leave only subnormals. So each row has a
/// power of two that brings its largest so far to between 2^14 and 2^15.
struct Gain {
  float value = 0x1p114F;

  /// Returns what all that has been summed so far must be multiplied by.
  JAGBENCH_DEVICE float fit(float largest) {
    const float undone = inverse();
    value = fminf(value, 0x1p14F * inverse_of_power(fmaxf(fminf(largest, 0x1p126F), 0x1p-100F)));
    return value * undone;
  }
  JAGBENCH_DEVICE float inverse() const { return inverse_of_power(value); }

 private:
  /// Of the largest power of two that is no more than `x`.
  static JAGBENCH_DEVICE float inverse_of_power(float x) {
    return __uint_as_float(0x7f000000U - (__float_as_uint(x) & 0x7f800000U));
  }
};

template <class T, int kSize, Side kOwnSide>
struct FlashBackward {
  static constexpr Side kSide = kOwnSide;
  static constexpr bool kOfKeys = kSide == Side::keys;
  static constexpr int kThreads = kFlashThreads;
  static constexpr int kResident = kSize <= 32 && !kOfKeys ? 3 : 2;
  /// Rows in a tile of the other side. With wide heads, 64 would not fit in some GPUs' 99 KB.
  static constexpr int kOthers = kSize <= 64 ? 64 : 32;
  static constexpr bool kHasGains = std::is_same_v<T, Float16>;
  /// Whether the warp's own rows fit in registers beside their gradients.
  static constexpr bool kHoldsOwn = !kOfKeys || kSize <= 96;
  static constexpr int kGradients = kOfKeys ? 2 : 1;
  using Row = SharedRow<kSize>;
  using Scores = Fragments<1, kOthers>;

  struct Stage {
    Row rows[2][kOthers];
    Statistic statistics[kOthers];
  };
  struct Shared {
    Row own[2][kTileRows];
    Stage stages[2];
    /// Kept here, since registers for what only `write` needs would spill in the loop.
    Tile tile;
  };
  /// What a lane keeps through the loop.
  struct Own {
    LeftFactor factors[2][kHoldsOwn ? kSize / 16 : 1];
    /// Of its two queries.
    Statistic statistics[2];
    RowSpan seen;
    /// Of its two rows of the first gradient.
    Gain gains[2];
    Fragments<1, kSize> gradients[kGradients];
  };

  BackwardPlan plan;
  TileNumbers<kTileRows> tiles;

  JAGBENCH_DEVICE void operator()(const Batch<6>& batch) const {
    const LaunchSide all{kSide, batch, plan};
    const Tile tile = all.tile(tiles, blockIdx.x);
    if (tile.count == 0) return;
    Shared& shared = shared_as<Shared>();
    each<2>([&](int i) {
      start_rows<kTileRows>(shared.own[i], all.size(i), tile.count,
                            tile.in<const T>(batch[i], all.size(i)));
    });
    if (thread_index() == 0) shared.tile = tile;

    const Sight sight = all.sight(tile.segment);
    const RowSpan others = sight.computed_for(tile);
    // Padding becomes zeros, since a weight of 0 would not hide a NaN.
    const int real_end = least(others.end, sight.real_others());
    const HeadRows<const T> from[2] = {{batch[2], tile.segment, 0}, {batch[3], tile.segment, 0}};
    const Statistic* statistics = all.statistics(tile.segment, 0);
    // The tile to copy next. The keys' side goes over the queries once for each head of its group.
    int head = tile.group * all.other_heads();
    int first = others.begin;
    const int head_end = head + (others.begin < others.end ? all.other_heads() : 0);
    const auto start = [&](Stage& stage) -> Statistic {
      if (head == head_end) return {};
      each<2>([&](int i) {
        start_rows<kOthers>(stage.rows[i], all.size(i), real_end - first, [&](int row, int column) {
          return from[i](first + row, head * all.size(i) + column);
        });
      });
      if (!kOfKeys || thread_index() >= least(kOthers, real_end - first)) return {};
      return at(statistics, head * plan.statistics.queries + first + thread_index());
    };
    const auto finish = [&](Stage& stage, Statistic loaded) {
      if (kOfKeys && thread_index() < kOthers) stage.statistics[thread_index()] = loaded;
      await_copies();
    };

    const Statistic loaded = start(shared.stages[0]);
    Own own = {};
    own.seen = sight.seen_by(tile.row(least(first_index() + lane_index() % 16, tile.count - 1)));
    if constexpr (!kOfKeys) {
      each<2>([&](int row) {
        own.statistics[row] =
            all.complete_statistic<T, 4>(tile, first_index() + fragment_row(row), true);
      });
    }
    finish(shared.stages[0], loaded);
    __syncthreads();
    if constexpr (kHoldsOwn) {
      each<2 * kSize / 16>([&](int i) {
        own.factors[i % 2][i / 2] = LeftFactor::of(shared.own[i % 2] + first_index(), i / 2);
      });
    }

    // A warp with no row still helps to copy.
    const bool has_rows = first_index() < tile.count;
#pragma unroll 1
    for (int stage = 0; head < head_end; stage ^= 1) {
      const int now = first;
      first += kOthers;
      if (first >= others.end) {
        first = others.begin;
        ++head;
      }
      const Statistic next = start(shared.stages[stage ^ 1]);
      if (has_rows) add_tile(shared, shared.stages[stage], now, own);
      finish(shared.stages[stage ^ 1], next);
      __syncthreads();
    }
    if (has_rows) write(all, shared, own);
  }

  static JAGBENCH_DEVICE int first_index() { return thread_index() / kWarp * 16; }

  JAGBENCH_DEVICE void add_tile(const Shared& shared, const Stage& stage, int first,
                                Own& own) const {
    // The scores and the products of grad_y and v, and then what `differentiate` makes of them.
    Scores both[2] = {};
    each<2>([&](int i) {
      const auto factor = [&](int /*strip*/, int step) {
        if constexpr (kHoldsOwn) return own.factors[i][step];
        return LeftFactor::of(shared.own[i] + first_index(), step);
      };
      add_dot_products<T>(factor, stage.rows[i], both[i]);
    });
    each<kOthers / 2>([&](int i) {
      const int number = i / 4 * 2 + i % 2;
      differentiate(plan.heads,
                    kOfKeys ? stage.statistics[fragment_column(number)] : own.statistics[i / 2 % 2],
                    both[0].values[0][i / 4][i % 4], both[1].values[0][i / 4][i % 4]);
    });
    hide_unseen<1, kOthers>(own.seen, first, [&](int row, uint32_t bits) {
      each<kGradients>([&](int i) {
        both[1 - i].along_row(row, [&](float& weight, int number) {
          if ((bits >> number & 1) == 0) weight = 0;
        });
      });
    });
    if constexpr (kHasGains) apply_gains(both[1], own);
    each<kGradients>([&](int i) { add_weighted<T>(both[1 - i], stage.rows[i], own.gradients[i]); });
  }

  static JAGBENCH_DEVICE void apply_gains(Scores& weights, Own& own) {
    const auto own_largest = Floats<2>::of([&](int row) {
      float peak = 0;
      weights.along_row(row,
                        [&](float weight, int /*number*/) { peak = fmaxf(peak, fabsf(weight)); });
      return peak;
    });
    const Floats<2> largest = peak_across(own_largest, 4);
    each<2>([&](int row) {
      own.gradients[0].scale_row(row, own.gains[row].fit(largest[row]));
      weights.scale_row(row, own.gains[row].value);
    });
  }

  static JAGBENCH_DEVICE void write(const LaunchSide& all, Shared& shared, Own& own) {
    const Tile tile = shared.tile;
    if constexpr (kHasGains)
      each<2>([&](int row) { own.gradients[0].scale_row(row, own.gains[row].inverse()); });
    each<kGradients>([&](int i) {
      const auto to = tile.in<T>(all.batch[4 + i], all.size(i));
      store_rows<T>(own.gradients[i], shared.own[i] + first_index(), all.size(i),
                    tile.count - first_index(),
                    [&](int row, int column) { return to(first_index() + row, column); });
    });
  }
};

}  // namespace

void differentiate_on_tensor_cores(DType dtype, Side side, const BackwardPlan& plan,
                                   const BackwardOperands& operands) {
  with_flash_head(dtype, plan.heads, [&]<class T, class Size>(T /*type*/, Size /*size*/) {
    if (side == Side::keys)
      return run_backward<FlashBackward<T, Size::value, Side::keys>>(plan, operands);
    run_backward<FlashBackward<T, Size::value, Side::queries>>(plan, operands);
  });
}

}  // namespace jagbench::cuda
