#include <bit>
#include <cmath>

#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/item_pass.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/ports.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/l2_norm.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// Squares are summed in A this many at a time, and those sums in double.
constexpr int64_t kStretch = 2048;

template <class A>
double sum_of_squares(const A* x, int64_t count) {
  constexpr int kChains = 8;
  double total = 0;
  for (int64_t done = 0; done < count; done += kStretch) {
    Vec<A> sums[kChains];
    for (Vec<A>& sum : sums) sum = splat<A>(0);
    for_each_strip<A, kChains>(std::min(kStretch, count - done),
                               [&](int64_t i, auto vectors, auto span) HWY_ATTR {
                                 for (int v = 0; v < vectors; ++v) {
                                   const Vec<A> next = load(x + done + i + v * kLanes<A>, span);
                                   sums[v] = hn::MulAdd(next, next, sums[v]);
                                 }
                               });
    for (int half = kChains / 2; half > 0; half /= 2) {
      for (int v = 0; v < half; ++v) sums[v] = hn::Add(sums[v], sums[v + half]);
    }
    total += sum_of_lanes(sums[0]);
  }
  return total;
}

/// Masked rows are read like any other, and then replaced.
template <class A>
double masked_sum_of_squares(const A* x, int64_t rows, int64_t width, const uint8_t* mask) {
  double total = 0;
  if (width > 1) {
    for (int64_t row = 0; row < rows; ++row) {
      // Volatile, or the compiler would move the row's work under the test.
      const volatile double squares = sum_of_squares(x + row * width, width);
      total += mask[row] != 0 ? squares : 0;
    }
    return total;
  }
  using Bits = std::conditional_t<sizeof(A) == 8, uint64_t, uint32_t>;
  HWY_ALIGN A real[kStretch];
  for (int64_t done = 0; done < rows * width; done += kStretch) {
    const int64_t count = std::min(kStretch, rows - done);
    // The compiler vectorises this for each instruction set.
    for (int64_t i = 0; i < count; ++i)
      real[i] = std::bit_cast<A>(std::bit_cast<Bits>(x[done + i]) & -Bits{mask[done + i]});
    total += sum_of_squares(real, count);
  }
  return total;
}

template <class A>
class L2NormKernel final : public Kernel {
 public:
  explicit L2NormKernel(const KernelSetup& setup)
      : ports_(setup, {"x"}, Needs::items), y_(setup, "y", 1), pass_(setup, 1, 1, 0) {}

  void launch(const Launch& launch) override {
    ports_.bind(launch);
    const int64_t width = ports_.unit_width();
    const Cost cost{.unit_ns = 0.06 * static_cast<double>(std::max<int64_t>(width, 1)),
                    .segment_ns = 30};
    pass_.run(
        ports_.schedule(cost), false,
        [&](const Task& task) HWY_ATTR {
          double total = 0;
          ports_.for_each_chunk(task.piece, [&](const Piece& chunk) HWY_ATTR {
            const A* x = ports_.read(0, task.part, chunk);
            const uint8_t* mask = ports_.segments().mask_of(chunk.segment, chunk.begin);
            total += mask != nullptr ? masked_sum_of_squares(x, chunk.size(), width, mask)
                                     : sum_of_squares(x, chunk.size() * width);
          });
          *pass_.summary(task) = total;
        },
        [&](const Task& task) HWY_ATTR {
          if (task.piece.begin != 0) return;
          double total = 0;
          pass_.for_each_of_item(task, [&](const Task& piece) { total += *pass_.summary(piece); });
          const double norm = std::sqrt(total);
          y_.write(launch.item(task.piece.segment), &norm);
        });
  }

 private:
  Ports<A> ports_;
  DenseRows<A> y_;
  ItemPass<double> pass_;
};

KernelPtr make_l2_norm(const KernelSetup& setup) { return make_for_dtype<L2NormKernel>(setup); }

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_l2_norm);

KernelPtr l2_norm(const KernelSetup& setup) { return HWY_DYNAMIC_DISPATCH(make_l2_norm)(setup); }

}  // namespace jagbench::cpu
#endif
