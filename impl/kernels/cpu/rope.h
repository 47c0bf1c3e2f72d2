#pragma once

#include <cmath>

#include "impl/kernels/cpu/routines.h"
#include "impl/kernels/cpu/scratch.h"
#include "impl/kernels/kernel.h"

namespace jagbench::cpu {

/// What rotary positions take from the problem, and each thread's room for one row's angles.
template <class A>
struct Rotary {
  Rotary(const KernelSetup& setup, int64_t head_size)
      : half(head_size / 2),
        theta(setup.problem.param<double>("theta")),
        turns(setup.allocator, 1, half),
        sines(setup.allocator, setup.threads.count, half),
        cosines(setup.allocator, setup.threads.count, half) {}

  void refresh() const {
    for (int64_t j = 0; j < half; ++j)
      turns[0][j] =
          std::pow(theta, -static_cast<double>(j) / static_cast<double>(half)) / (2 * M_PI);
  }

  int64_t half;
  double theta;
  /// The whole turns that each pair of columns makes from one row to the next.
  Scratch<double> turns;
  Scratch<A> sines;
  Scratch<A> cosines;
};

/// One row of `heads` heads. `y` may be `x`.
template <class A>
struct RotatedRow {
  const A* x;
  A* y;
  int64_t heads;
  int64_t position;
  /// Whether `y` goes past the cache. Each half of a head must then be whole cache lines.
  bool streams = false;
  bool fetches = false;
};

template <class A>
using Rotate = void (*)(const Rotary<A>& rotary, int part, const RotatedRow<A>& row);

Routines<Rotate> rope_routines();

}  // namespace jagbench::cpu
