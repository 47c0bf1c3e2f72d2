#include <cmath>

#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/item_pass.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/row_io.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/l2_norm.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// Squares are summed in A this many at a time, and those sums in double.
constexpr int64_t kStretch = 2048;

/// `value` with 0 in the lanes whose byte of the mask is 0.
template <class A>
HWY_INLINE Vec<A> where_marked(Vec<A> value, const uint8_t* mask, Full /*span*/) {
  const hn::Rebind<int32_t, Tag<A>> words;
  const auto marks = hn::PromoteTo(words, hn::LoadU(hn::Rebind<uint8_t, Tag<A>>{}, mask));
  const auto bits = hn::Sub(hn::Zero(words), marks);
  if constexpr (sizeof(A) == 8) {
    return hn::And(value, hn::BitCast(Tag<A>{}, hn::PromoteTo(hn::RebindToSigned<Tag<A>>{}, bits)));
  } else {
    return hn::And(value, hn::BitCast(Tag<A>{}, bits));
  }
}
template <class A>
HWY_INLINE Vec<A> where_marked(Vec<A> value, const uint8_t* mask, Partial span) {
  uint8_t lanes[kLanes<A>] = {};
  std::copy_n(mask, span.count, lanes);
  return where_marked<A>(value, lanes, Full{});
}

/// With kMasked, `mask` has a byte for each element.
template <bool kMasked, class A>
double sum_of_squares(const A* x, int64_t count, const uint8_t* mask = nullptr) {
  constexpr int kChains = 8;
  double total = 0;
  for (int64_t done = 0; done < count; done += kStretch) {
    Vec<A> sums[kChains];
    for (Vec<A>& sum : sums) sum = splat<A>(0);
    for_each_strip<A, kChains>(std::min(kStretch, count - done),
                               [&](int64_t i, auto vectors, auto span) HWY_ATTR {
                                 for (int v = 0; v < vectors; ++v) {
                                   const int64_t at = done + i + v * kLanes<A>;
                                   Vec<A> next = load(x + at, span);
                                   if constexpr (kMasked)
                                     next = where_marked<A>(next, mask + at, span);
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
double sum_of_rows_squares(const A* x, int64_t rows, int64_t width, const uint8_t* mask) {
  if (mask == nullptr) return sum_of_squares<false>(x, rows * width);
  if (width == 1) return sum_of_squares<true>(x, rows, mask);
  double total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    // Volatile, or the compiler would move the row's work under the test.
    const volatile double squares = sum_of_squares<false>(x + row * width, width);
    total += mask[row] != 0 ? squares : 0;
  }
  return total;
}

template <class A>
class L2NormKernel final : public Kernel {
 public:
  explicit L2NormKernel(const KernelSetup& setup)
      : io_(setup, {"x"}, Needs::items), y_(setup, "y", 1), pass_(setup, 1, 1, 0) {}

  void launch(const Launch& launch) override {
    io_.bind(launch);
    const int64_t width = io_.unit_width();
    const Cost cost{.unit_ns = 0.06 * static_cast<double>(std::max<int64_t>(width, 1)),
                    .segment_ns = 30};
    pass_.run(
        io_.schedule(cost), false,
        [&](const Task& task) HWY_ATTR {
          double total = 0;
          io_.for_each_chunk(task.piece, [&](const Piece& chunk) HWY_ATTR {
            const A* x = io_.read(0, task.part, chunk);
            const uint8_t* mask = io_.segments().mask_of(chunk.segment, chunk.begin);
            total += sum_of_rows_squares(x, chunk.size(), width, mask);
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
  RowIO<A> io_;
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

OpKernels l2_norm_kernels() { return {{"l2_norm"}, l2_norm}; }

}  // namespace jagbench::cpu
#endif
