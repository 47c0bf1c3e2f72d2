#pragma once

#include <cstdint>

#include "impl/kernels/cpu/routines.h"

namespace jagbench::cpu {

/// One step of some of one item's units. Arrays are read and written in whole vectors.
template <class A>
struct CellStep {
  /// The gates i, f, g and o before their activations, `gate_step` apart.
  const A* gates;
  int64_t gate_step;
  int64_t units;
  A* c;
  const A* h;
  A* next_h;
  /// False for a step of padding, which is computed and then keeps the old state.
  bool real;
};

template <class A>
using StepCell = void (*)(const CellStep<A>& step);
Routines<StepCell> cell_routines();

}  // namespace jagbench::cpu
