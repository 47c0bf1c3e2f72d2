#include <cmath>

#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/lookahead.h"
#include "impl/kernels/cpu/schedule.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

template <class T>
class LayerNormKernel final : public Kernel {
 public:
  explicit LayerNormKernel(const KernelSetup& setup)
      : x_(setup.ragged("x")),
        y_(setup.ragged("y")),
        weight_(setup.dense<const T>("weight")),
        bias_(setup.dense<const T>("bias")),
        width_(setup.problem.input("x").shape[0]),
        eps_(static_cast<Acc<T>>(setup.problem.param<double>("eps"))),
        threads_(setup.threads) {}

  void launch(const Launch& launch) override {
    const Segments x = launch.operands[x_].merged();
    const Segments y = launch.operands[y_].merged();
    Schedule(x, {.unit_ns = 8 + 0.15 * static_cast<double>(width_)}, threads_)
        .run([&](int /*part*/, const Piece& piece) HWY_ATTR {
          const T* from = x.data<const T>(piece.segment);
          T* to = y.data<T>(piece.segment);
          int64_t row = piece.begin;
          for (; row + kTogether <= piece.end; row += kTogether) {
            normalise<kTogether>(from + row * width_, to + row * width_);
          }
          for (; row < piece.end; ++row) normalise<1>(from + row * width_, to + row * width_);
        });
  }

 private:
  /// One row is a chain of dependent sums, a root and a division. Several at once hide its latency.
  static constexpr int kTogether = 4;

  /// The variance is taken about the mean in a second pass, which survives a mean far above it.
  template <int kRows>
  void normalise(const T* x, T* y) const {
    const int64_t width = width_;
    const Acc<T> share = 1 / static_cast<Acc<T>>(width);
    Vec<T> mean[kRows];
    Vec<T> scale[kRows];
    for (int r = 0; r < kRows; ++r) mean[r] = scale[r] = splat<T>(0);

    for_each_vector<T>(width, [&](int64_t i, auto span) HWY_ATTR {
      for (int r = 0; r < kRows; ++r) mean[r] = hn::Add(mean[r], load(x + r * width + i, span));
    });
    for (Vec<T>& lanes : mean) lanes = hn::Set(Tag<T>{}, sum_of_lanes(lanes) * share);

    // This pass and the next would leave memory idle, so they fetch what will be needed after them.
    constexpr int64_t kStepBytes = kRows * kLanes<T> * int64_t{sizeof(T)};
    const int64_t ahead = std::max<int64_t>(kRows * width * int64_t{sizeof(T)}, 2048);
    Lookahead next_input(x, ahead);
    Lookahead next_output(y, ahead);
    for_each_vector<T>(width, [&](int64_t i, auto span) HWY_ATTR {
      next_input.advance(kStepBytes);
      for (int r = 0; r < kRows; ++r) {
        const Vec<T> centred = within(hn::Sub(load(x + r * width + i, span), mean[r]), span);
        scale[r] = hn::MulAdd(centred, centred, scale[r]);
      }
    });
    for (Vec<T>& lanes : scale) {
      lanes = hn::Set(Tag<T>{}, 1 / std::sqrt(sum_of_lanes(lanes) * share + eps_));
    }

    const T* weights = weight_;
    const T* biases = bias_;
    for (int r = 0; r < kRows; ++r) {
      for_each_vector<T>(width, [&](int64_t i, auto span) HWY_ATTR {
        next_output.advance(kStepBytes / kRows);
        const Vec<T> unit = hn::Mul(hn::Sub(load(x + r * width + i, span), mean[r]), scale[r]);
        const Vec<T> bias = biases != nullptr ? load(biases + i, span) : splat<T>(0);
        store(hn::MulAdd(unit, load(weights + i, span), bias), y + r * width + i, span);
      });
    }
  }

  size_t x_;
  size_t y_;
  const T* weight_;
  const T* bias_;
  int64_t width_;
  Acc<T> eps_;
  Threads threads_;
};

std::unique_ptr<Kernel> make_layer_norm(const KernelSetup& setup) {
  return make_for_dtype<LayerNormKernel>(setup);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_layer_norm);

std::unique_ptr<Kernel> layer_norm(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_layer_norm)(setup);
}

}  // namespace jagbench::cpu
#endif
