#include "impl/kernels/cpu/lstm_cell.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/lstm_cell.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// Its error is a few roundoffs of 1, however small the result.
template <class V>
HWY_INLINE V tanh(V x) {
  return hn::Sub(hn::Div(constant<V>(2), logistic_divisor(hn::Add(x, x))), constant<V>(1));
}

template <class A>
void step_cell(const CellStep<A>& given) {
  using V = Vec<A>;
  const CellStep<A> step = given;
  const auto real = hn::FirstN(Tag<A>{}, step.real ? kLanes<A> : 0);
  const auto gate = [&](int which, int64_t i)
                        HWY_ATTR { return load(step.gates + which * step.gate_step + i); };
  for (int64_t i = 0; i < step.units; i += kLanes<A>) {
    const V old = load(step.c + i);
    const V c = hn::Add(hn::Div(old, logistic_divisor(gate(1, i))),
                        hn::Div(tanh(gate(2, i)), logistic_divisor(gate(0, i))));
    store(hn::IfThenElse(real, c, old), step.c + i);
  }
  // A loop of its own, since one chain through both would be too long to overlap with the next.
  for (int64_t i = 0; i < step.units; i += kLanes<A>) {
    const V h = hn::Div(tanh(load(step.c + i)), logistic_divisor(gate(3, i)));
    store(hn::IfThenElse(real, h, load(step.h + i)), step.next_h + i);
  }
}

Routines<StepCell> make_cell() { return {step_cell<float>, step_cell<double>}; }

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_cell);

Routines<StepCell> cell_routines() { return HWY_DYNAMIC_DISPATCH(make_cell)(); }

}  // namespace jagbench::cpu
#endif
