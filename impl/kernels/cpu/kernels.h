#pragma once

#include <memory>
#include <vector>

#include "impl/kernels/functions.h"
#include "impl/kernels/kernel.h"

// Each makes its kernel for the problem's dtype and the widest vectors that this CPU has.
namespace jagbench::cpu {

using KernelPtr = std::unique_ptr<Kernel>;

KernelPtr pointwise(const KernelSetup& setup, const std::vector<Function>& functions);
KernelPtr pointwise_backward(const KernelSetup& setup, const std::vector<Function>& functions);
KernelPtr binary(const KernelSetup& setup, Arithmetic arithmetic);
KernelPtr binary_backward(const KernelSetup& setup, Arithmetic arithmetic);
KernelPtr reduce(const KernelSetup& setup, Reduction reduction);
KernelPtr reduce_backward(const KernelSetup& setup, Reduction reduction);
KernelPtr cumsum(const KernelSetup& setup);
KernelPtr softmax(const KernelSetup& setup);
KernelPtr softmax_backward(const KernelSetup& setup);
KernelPtr layer_norm(const KernelSetup& setup);
KernelPtr layer_norm_backward(const KernelSetup& setup);
KernelPtr linear(const KernelSetup& setup);
KernelPtr linear_backward(const KernelSetup& setup);
KernelPtr bmm(const KernelSetup& setup);
KernelPtr bmm_backward(const KernelSetup& setup);
KernelPtr bmm_tn(const KernelSetup& setup);
KernelPtr bmm_nt(const KernelSetup& setup);
KernelPtr attention(const KernelSetup& setup);
KernelPtr attention_backward(const KernelSetup& setup);
KernelPtr encoder_layer(const KernelSetup& setup);
KernelPtr embedding_bag(const KernelSetup& setup);
KernelPtr embedding_bag_backward(const KernelSetup& setup);
KernelPtr cross_entropy(const KernelSetup& setup);
KernelPtr cross_entropy_backward(const KernelSetup& setup);
KernelPtr lstm(const KernelSetup& setup);
KernelPtr resize(const KernelSetup& setup);
KernelPtr adamw(const KernelSetup& setup);
KernelPtr l2_norm(const KernelSetup& setup);
KernelPtr to_padded(const KernelSetup& setup);
KernelPtr from_padded(const KernelSetup& setup);
KernelPtr cat(const KernelSetup& setup);
KernelPtr cast(const KernelSetup& setup);

/// Makes `Concrete<A>` for the type A that the problem's arithmetic is done in.
template <template <class> class Concrete, class... Args>
KernelPtr make_for_dtype(const KernelSetup& setup, const Args&... args) {
  if (setup.problem.dtype() == DType::f64)
    return std::make_unique<Concrete<double>>(setup, args...);
  return std::make_unique<Concrete<float>>(setup, args...);
}

}  // namespace jagbench::cpu
