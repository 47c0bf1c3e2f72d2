#pragma once

#include "impl/kernels/cuda/kernel_parts.h"

// Each makes the kernel of the op that it is named for, or of a family, for the problem's dtype.
namespace jagbench::cuda {

KernelPtr pointwise(const KernelSetup& setup);
KernelPtr pointwise_backward(const KernelSetup& setup);
KernelPtr binary(const KernelSetup& setup);
KernelPtr binary_backward(const KernelSetup& setup);
KernelPtr reduce(const KernelSetup& setup);
KernelPtr reduce_flat(const KernelSetup& setup);
KernelPtr reduce_backward(const KernelSetup& setup);
KernelPtr reduce_with_cub(const KernelSetup& setup);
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
KernelPtr encoder_layer(const KernelSetup& setup);
KernelPtr embedding_bag(const KernelSetup& setup);
KernelPtr cross_entropy(const KernelSetup& setup);
KernelPtr lstm(const KernelSetup& setup);
KernelPtr resize(const KernelSetup& setup);
KernelPtr adamw(const KernelSetup& setup);
KernelPtr to_padded(const KernelSetup& setup);
KernelPtr from_padded(const KernelSetup& setup);
KernelPtr cat(const KernelSetup& setup);
KernelPtr cast(const KernelSetup& setup);
KernelPtr transfer(const KernelSetup& setup);

/// The kernel of the problem's op.
KernelPtr make_kernel(const KernelSetup& setup, KernelSet set, bool backward);

}  // namespace jagbench::cuda
