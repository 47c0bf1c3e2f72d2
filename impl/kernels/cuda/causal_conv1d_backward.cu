// One reading of x and grad_y gives all three gradients, if the taps fit in registers. A longer
// filter takes a pass for each group of taps, and leaves grad_x to `long_filter`.
#include "impl/kernels/cuda/causal_conv1d.cuh"
#include "impl/kernels/cuda/lanes.cuh"
#include "impl/kernels/cuda/real_lengths.h"

namespace jagbench::cuda {
namespace {

/// A pass sums the gradients of kHeldTaps taps, and then grad_y itself for the bias.
constexpr int kSumsAPass = kHeldTaps + 1;

/// Each tile's sums over the launches so far, as (tiles, passes, kSumsAPass, pitch). Only one block
/// of a launch adds to each, so their order is the same on every run.
struct TileSums {
  float* sums;
  int64_t pitch;
  /// The tiles that this call has written.
  int64_t tiles;
  int64_t passes;

  JAGBENCH_DEVICE float* row(int64_t tile, int64_t pass, int sum) const {
    return sums + ((tile * passes + pass) * kSumsAPass + sum) * pitch;
  }
};

/// On x, grad_y and grad_x.
template <class T>
struct FilterGradients {
  static constexpr int kThreads = RowRuns<T>::kThreads;
  static constexpr int kResident = sizeof(T) == 2 ? 2 : 3;
  static constexpr int kRows = sizeof(T) == 2 ? 8 : 4;
  static constexpr int kPack = kPackOf<T>;

  struct alignas(kPackBytes) Shared {
    float sums[kSumsAPass][kThreads * kPack];
  };

  RowRuns<T> runs;
  TileSums totals;
  const T* weight;
  /// As `RealLengths` gives them.
  const int64_t* lengths;
  int taps;

  JAGBENCH_DEVICE void operator()(const Batch<3>& batch) const {
    const Lags<T> held = load_taps(runs, weight, taps);
    const int first_lag = static_cast<int>(runs.pass()) * kHeldTaps;
    Floats<kPack> sums[kSumsAPass] = {};
    runs.for_each_stretch(batch[0], [&](const Stretch& stretch) {
      const int64_t padding = stretch.length - batch[0].real_rows(stretch.segment, lengths);
      const Track<T> x(runs, batch[0], stretch, true);
      const Track<T> grad_y(runs, batch[1], stretch, true);
      const Track<T> grad_x(runs, batch[2], stretch, true);
      const int real_earlier = capped(stretch.begin - padding) - first_lag;
      const bool is_whole = x.is_whole() && grad_y.is_whole();
      Pack<T> gradients[kHeldTaps - 1 + kRows];
      load_together(is_whole, [&](auto whole) {
        grad_y.template load<kHeldTaps - 1>(whole, 1 - kHeldTaps - first_lag, gradients);
      });
#pragma unroll 1
      for (int row = 0; row < stretch.rows; row += kRows) {
        Pack<T> inputs[kRows];
        load_together(is_whole, [&](auto whole) {
          grad_y.template load<kRows>(whole, row - first_lag, gradients + kHeldTaps - 1);
          x.template load<kRows>(whole, row, inputs);
        });
        Lags<T> window = Lags<T>::after(gradients);
        each<kRows>([&](int i) {
          window.push(gradients[kHeldTaps - 1 + i]);
          const int reach = row + i < stretch.rows ? real_earlier + row + i + 1 : 0;
          // Padding is filtered too, but no real row takes it in.
          const auto filtered = window.filtered(held, reach > 0 ? least(taps, reach) : taps, {});
          if (taps <= kHeldTaps) grad_x.store(filtered, row + i);
          add(sums, widen(inputs[i]), window, reach);
        });
        each<kHeldTaps - 1>([&](int i) { gradients[i] = gradients[kRows + i]; });
      }
    });
    add_to_tile(sums);
  }

  /// A row of x has terms with only the first `reach` rows of the window, and none if it is masked.
  static JAGBENCH_DEVICE void add(Floats<kPack>* sums, const Floats<kPack>& x,
                                  const Lags<T>& grad_y, int reach) {
    each<kPack>([&](int i) {
      each<kHeldTaps>([&](int lag) {
        if (lag < reach) sums[lag][i] += x[i] * grad_y.by_lag[lag][i];
      });
      if (reach > 0) sums[kHeldTaps][i] += grad_y.by_lag[0][i];
    });
  }

  JAGBENCH_DEVICE void add_to_tile(const Floats<kPack>* sums) const {
    Shared& memory = shared_as<Shared>();
    each<kSumsAPass>([&](int sum) {
      each<kPack>([&](int i) { memory.sums[sum][thread_index() * kPack + i] = sums[sum][i]; });
    });
    __syncthreads();
    const int strip_width = runs.strip_width();
    for (int i = thread_index(); i < kSumsAPass * strip_width; i += kThreads) {
      const int sum = (i / kPack) >> runs.lane_bits;
      const int column = i & (strip_width - 1);
      float total = 0;
      for (int place = column; place < kThreads * kPack; place += strip_width)
        total += memory.sums[sum][place];
      float& kept =
          at(totals.row(runs.tile(), runs.pass(), sum), runs.strip() * strip_width + column);
      kept = runs.tile() < totals.tiles ? kept + total : total;
    }
  }
};

/// A warp adds up the tiles of a few columns, for one tap or for the bias.
template <class T>
struct FinishFilterGradients {
  static constexpr int kThreads = 128;
  static constexpr int kResident = 8;
  static constexpr int kColumns = kPackOf<float>;

  TileSums totals;
  T* grad_weight;
  T* grad_bias;
  int64_t width;
  int64_t taps;

  __host__ JAGBENCH_DEVICE int64_t warps_a_row() const { return (width + kColumns - 1) / kColumns; }
  __host__ JAGBENCH_DEVICE int64_t warps() const {
    return warps_a_row() * (grad_bias != nullptr ? taps + 1 : taps);
  }

  JAGBENCH_DEVICE void operator()() const {
    const int64_t warp = (block_index() * kThreads + thread_index()) / kWarp;
    if (warp >= warps()) return;
    const int64_t lag = warp / warps_a_row();
    const int64_t column = warp % warps_a_row() * kColumns;
    const bool is_bias = lag == taps;
    const int64_t pass = is_bias ? 0 : lag / kHeldTaps;
    const int sum = is_bias ? kHeldTaps : static_cast<int>(lag % kHeldTaps);
    Floats<kColumns> total{};
#pragma unroll 4
    for (int64_t tile = lane_index(); tile < totals.tiles; tile += kWarp) {
      const auto part = widen(load_whole<float>(totals.row(tile, pass, sum) + column));
      each<kColumns>([&](int i) { total[i] += part[i]; });
    }
    total = sum_across(total, kWarp);
    each<kColumns>([&](int i) {
      if (lane_index() != i || column + i >= width) return;
      is_bias ? store_one(total[i], grad_bias, column + i)
              : store_one(total[i], grad_weight, (column + i) * taps + taps - 1 - lag);
    });
  }
};

template <class T>
class FilterGradientsKernel final : public Kernel {
 public:
  FilterGradientsKernel(const KernelSetup& setup, int64_t width, int64_t taps)
      : operands_(setup, "x", "grad_y", "grad_x"),
        weight_(data_of<T>(setup, "weight")),
        lengths_(setup),
        planner_(setup, width, kWaves * FilterGradients<T>::kResident, ceil_div(taps, kHeldTaps)) {
    const RowRuns<T>& most = planner_.largest();
    const int64_t pitch = int64_t{most.strips} * most.strip_width();
    sums_ = workspace(setup, {most.tiles, most.passes, kSumsAPass, pitch}, DType::f32);
    finish_ = {{sums_.data_as<float>(), pitch, 0, most.passes},
               data_of<T>(setup, "grad_weight"),
               data_of<T>(setup, "grad_bias"),
               width,
               taps};
  }

  void begin() override { finish_.totals.tiles = 0; }

  void launch(const Launch& launch) override {
    const std::array<Segments, 3> picked = operands_(launch);
    const RowRuns<T> runs = planner_.runs_for(picked[0]);
    if (runs.tiles == 0) return;
    TileSums& totals = finish_.totals;
    run(FilterGradients<T>{runs, totals, weight_, lengths_.of(picked[0]),
                           static_cast<int>(finish_.taps)},
        runs.blocks(), launch, picked);
    totals.tiles = std::max(totals.tiles, runs.tiles);
  }

  void finish() override {
    run(finish_, ceil_div(finish_.warps() * kWarp, FinishFilterGradients<T>::kThreads));
  }

 private:
  /// Few, since every block leaves sums to be added up.
  static constexpr int kWaves = 2;

  Operands<3> operands_;
  const T* weight_;
  RealLengths lengths_;
  RunPlanner<T> planner_;
  Tensor sums_;
  FinishFilterGradients<T> finish_{};
};

}  // namespace

KernelPtr causal_conv1d_backward(const KernelSetup& setup) {
  const Dims& weight = setup.operand("weight").shape;
  KernelPtr gradients =
      with_float_type(setup.problem.dtype(), [&]<class T>(T /*type*/) -> KernelPtr {
        return std::make_unique<FilterGradientsKernel<T>>(setup, weight[0], weight[1]);
      });
  if (weight[1] <= kHeldTaps) return gradients;
  return fused(long_filter(setup, /*backward=*/true), std::move(gradients));
}

OpKernels causal_conv1d_backward_kernels() {
  return {{"causal_conv1d"}, nullptr, causal_conv1d_backward};
}

}  // namespace jagbench::cuda
