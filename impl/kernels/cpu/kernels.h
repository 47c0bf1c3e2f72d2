#pragma once

#include <memory>

#include "impl/kernels/kernel.h"

namespace jagbench::cpu {

/// Makes `Concrete<A>` for the type A that the problem's arithmetic is done in.
template <template <class> class Concrete, class... Args>
KernelPtr make_for_dtype(const KernelSetup& setup, const Args&... args) {
  if (setup.problem.dtype() == DType::f64)
    return std::make_unique<Concrete<double>>(setup, args...);
  return std::make_unique<Concrete<float>>(setup, args...);
}

}  // namespace jagbench::cpu
