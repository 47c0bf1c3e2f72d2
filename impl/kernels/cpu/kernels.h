#pragma once

#include <memory>
#include <vector>

#include "impl/kernels/functions.h"
#include "impl/kernels/kernel.h"

// Each makes its kernel for the problem's dtype and the widest vectors that this CPU has.
namespace jagbench::cpu {

std::unique_ptr<Kernel> pointwise(const KernelSetup& setup, const std::vector<Function>& functions);
std::unique_ptr<Kernel> binary(const KernelSetup& setup, Arithmetic arithmetic);
std::unique_ptr<Kernel> reduce(const KernelSetup& setup, Reduction reduction);
std::unique_ptr<Kernel> softmax(const KernelSetup& setup);
std::unique_ptr<Kernel> layer_norm(const KernelSetup& setup);
std::unique_ptr<Kernel> linear(const KernelSetup& setup);

constexpr bool has_kernels_for(DType dtype) { return dtype == DType::f32; }

}  // namespace jagbench::cpu
