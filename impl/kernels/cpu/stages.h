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

/// Sets `gates` to silu(gates) * values, as a gated MLP does.
template <class A>
using Gate = void (*)(A* gates, const A* values, int64_t count);

Routines<Gate> gate_routines();

/// An RMS norm is a layer norm that takes each row's mean for 0, and has no bias.
enum class Norm : uint8_t { layer, rms };

/// What a norm takes from the problem.
template <class A>
struct Affine {
  Affine(const KernelSetup& setup, Norm norm, const char* weight_name = "weight",
         const char* bias_name = "bias")
      : width(setup.problem.input("x").shape[0]),
        eps(static_cast<A>(setup.problem.param<double>("eps"))),
        centres(norm == Norm::layer),
        sources{{setup, weight_name, width}, {setup, bias_name, width}},
        rows(setup.allocator, 2, width) {}

  void refresh() const {
    for (const int i : {0, 1}) sources[i].copy_to(0, rows[i]);
  }
  const A* weight() const { return rows[0]; }
  const A* bias() const { return rows[1]; }

  int64_t width;
  A eps;
  bool centres;
  DenseRows<A> sources[2];
  Scratch<A> rows;
};

template <class A>
using Normalise = void (*)(const Affine<A>& affine, const A* x, A* y, int64_t rows);
Routines<Normalise> layer_norm_routines();

}  // namespace jagbench::cpu
