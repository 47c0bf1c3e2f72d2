#pragma once

#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/routines.h"
#include "impl/ops/families.h"

// The arithmetic of whole kernels, on arrays, for kernels that are composed of them. `y` may be
// `x`.
namespace jagbench::cpu {

template <class A>
using Apply = void (*)(Function function, const A* x, A* y, int64_t count);
Routines<Apply> pointwise_routines();

/// What a layer norm takes from the problem.
template <class A>
struct Affine {
  explicit Affine(const KernelSetup& setup, const char* weight_name = "weight",
                  const char* bias_name = "bias")
      : width(setup.problem.input("x").shape[0]),
        eps(static_cast<A>(setup.problem.param<double>("eps"))),
        sources{{setup, weight_name, width}, {setup, bias_name, width}},
        rows(setup.allocator, 2, width) {}

  void refresh() const {
    for (const int i : {0, 1}) sources[i].copy_to(0, rows[i]);
  }
  const A* weight() const { return rows[0]; }
  const A* bias() const { return rows[1]; }

  int64_t width;
  A eps;
  DenseRows<A> sources[2];
  Scratch<A> rows;
};

template <class A>
using Normalise = void (*)(const Affine<A>& affine, const A* x, A* y, int64_t rows);
Routines<Normalise> layer_norm_routines();

}  // namespace jagbench::cpu
