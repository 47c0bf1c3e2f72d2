#include "impl/kernels/cuda/attention.h"

#include <cfloat>
#include <cmath>
#include <numbers>

namespace jagbench::cuda {

Heads::Heads(int64_t heads, int64_t groups, int64_t head_size, bool is_causal, double scale)
    : count(static_cast<int>(heads)),
      in_group(static_cast<int>(heads / groups)),
      size(head_size),
      causal(is_causal),
      sign(scale > 0   ? 1.0F
           : scale < 0 ? -1.0F
                       : 0.0F),
      factor(static_cast<float>(
          std::clamp<double>(std::abs(scale) * std::numbers::log2e, FLT_MIN, FLT_MAX))) {}

void attend(DType dtype, const Heads& heads, const AttentionOperands& operands) {
  const bool suits_tensor_cores =
      size_of(dtype) == 2 && heads.sign != 0 && heads.size <= kLargestFlashHead &&
      heads.size * 2 % kPackBytes == 0 && std::ranges::all_of(operands, has_whole_packs);
  (suits_tensor_cores ? attend_on_tensor_cores : attend_plainly)(dtype, heads, operands);
  if (operands[0].blocks != nullptr) repair_leaks(dtype, heads, operands);
}

KernelPtr attention(const KernelSetup& setup) {
  const Dims& q = setup.operand("q").shape;
  const auto* scale = std::get_if<double>(&setup.problem.params.at("scale"));
  const Heads heads(q[0], setup.operand("k").shape[0], q[1], setup.problem.param<bool>("causal"),
                    scale != nullptr ? *scale : 1 / std::sqrt(static_cast<double>(q[1])));
  return launching([heads, dtype = setup.problem.dtype(),
                    operands = Operands<4>(setup, "q", "k", "v", "y")](const Launch& launch) {
    attend(dtype, heads, operands(launch));
  });
}

OpKernels attention_kernels() { return {{"attention"}, attention}; }

}  // namespace jagbench::cuda
