#pragma once

#include <optional>

#include "impl/kernels/cpu/attention_decode.h"
#include "impl/kernels/cpu/attention_tiling.h"

namespace jagbench::cpu {

/// The forward pass of attention, each segment in the way that suits its number of queries.
template <class A>
class AttentionForward {
 public:
  explicit AttentionForward(const KernelSetup& setup) : tiling_(setup, attention_shape(setup)) {
    if (AttentionDecode<A>::suits(setup, tiling_.shape())) decode_.emplace(setup, tiling_.shape());
  }

  void run(const AttentionInputs& inputs, const Heads& y) {
    tiling_.forward(inputs, y, decode_ ? decode_->run(inputs, y) : nullptr);
  }

 private:
  AttentionTiling<A> tiling_;
  std::optional<AttentionDecode<A>> decode_;
};

}  // namespace jagbench::cpu
