#include "impl/kernels/cpu/rope.h"
#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/row_io.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/rope.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// Whole turns are dropped in double, so an angle is as accurate at a late position as at an early
/// one.
template <class A>
HWY_INLINE void find_angles(const Rotary<A>& rotary, int64_t position, A* sines, A* cosines) {
  constexpr double kRounder = 0x1.8p52;
  const double* turns = rotary.turns[0];
  const int64_t half = rotary.half;
  const auto at = static_cast<double>(position);
#pragma omp simd
  for (int64_t j = 0; j < half; ++j) {
    const double all = at * turns[j];
    sines[j] = static_cast<A>(2 * M_PI * (all - (all + kRounder - kRounder)));
  }
  for_each_vector<A>(half, [&](int64_t j, auto span) HWY_ATTR {
    const Vec<A> angle = load(sines + j, span);
    store(cos(angle), cosines + j);
    store(sin(angle), sines + j);
  });
}

template <class A>
void rotate(const Rotary<A>& rotary, int part, const RotatedRow<A>& row) {
  A* sines = rotary.sines[part];
  A* cosines = rotary.cosines[part];
  find_angles(rotary, row.position, sines, cosines);
  const int64_t half = rotary.half;
  const bool streams = row.streams;
  const bool fetches = row.fetches;
  const A* x = row.x;
  A* y = row.y;
  for (int64_t heads = row.heads; heads > 0; --heads, x += 2 * half, y += 2 * half) {
    for_each_vector<A>(half, [&](int64_t j, auto span) HWY_ATTR {
      if (fetches)
        Lookahead(x + 2 * j, kStreamingFetchDistance).advance(2 * kLanes<A> * int64_t{sizeof(A)});
      const Vec<A> low = load(x + j, span);
      const Vec<A> high = load(x + half + j, span);
      const Vec<A> sine = load(sines + j);
      const Vec<A> cosine = load(cosines + j);
      store_or_stream(hn::NegMulAdd(high, sine, hn::Mul(low, cosine)), y + j, span, streams);
      store_or_stream(hn::MulAdd(low, sine, hn::Mul(high, cosine)), y + half + j, span, streams);
    });
  }
}

/// The backward pass turns grad_y back by the same angles.
template <class A>
class RopeKernel final : public Kernel {
 public:
  RopeKernel(const KernelSetup& setup, bool backward)
      : heads_(setup.problem.input("x").shape[0]),
        direction_(backward ? -1 : 1),
        start_(setup.dense("start")),
        rotary_(setup, setup.problem.input("x").shape[1]),
        io_(setup, backward ? std::vector{"grad_y", "grad_x"} : std::vector{"x", "y"},
            Needs::items) {}

  void begin() override { rotary_.refresh(); }

  void launch(const Launch& launch) override {
    io_.bind(launch);
    const int64_t width = io_.unit_width();
    const Cost cost{.unit_ns = 10 + 0.1 * static_cast<double>(width) +
                               0.5 * static_cast<double>(rotary_.half)};
    io_.schedule(cost).run([&](int part, const Piece& piece) HWY_ATTR {
      const int64_t start =
          start_.defined() ? start_.data_as<const int64_t>()[launch.item(piece.segment)] : 0;
      const auto turn = [&](const Piece& rows, A* y, bool streams) HWY_ATTR {
        const A* x = io_.read(kIn, part, rows);
        const bool fetches = io_.in_place(kIn) && !io_.needs_ordered_reads();
        for (int64_t row = rows.begin; row < rows.end; ++row, x += width, y += width)
          rotate(rotary_, part, {x, y, heads_, direction_ * (start + row), streams, fetches});
      };
      if (A* y = io_.streamed_lines(kOut, piece, rotary_.half)) return turn(piece, y, true);
      io_.for_each_chunk(piece, [&](const Piece& chunk) HWY_ATTR {
        A* y = io_.target(kOut, part, chunk);
        turn(chunk, y, false);
        io_.commit(kOut, part, chunk, y);
      });
    });
  }

 private:
  enum : size_t { kIn, kOut };

  int64_t heads_;
  int64_t direction_;
  Tensor start_;
  Rotary<A> rotary_;
  RowIO<A> io_;
};

Routines<Rotate> make_rotate() { return {rotate<float>, rotate<double>}; }

KernelPtr make_rope(const KernelSetup& setup, bool backward) {
  return make_for_dtype<RopeKernel>(setup, backward);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_rotate);
Routines<Rotate> rope_routines() { return HWY_DYNAMIC_DISPATCH(make_rotate)(); }

HWY_EXPORT(make_rope);
KernelPtr rope(const KernelSetup& setup) { return HWY_DYNAMIC_DISPATCH(make_rope)(setup, false); }
KernelPtr rope_backward(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_rope)(setup, true);
}

OpKernels rope_kernels() { return {{"rope"}, rope, rope_backward}; }

}  // namespace jagbench::cpu
#endif
