#include "impl/kernels/cuda/attention.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "impl/kernels/cuda/attention_launches.h"
#include "impl/kernels/cuda/attention_split.h"
#include "impl/ops/attention.h"

namespace jagbench::cuda {
namespace {

bool suits_tensor_cores(DType dtype, const Heads& heads, int largest_key,
                        std::span<const Segments> operands) {
  const auto fits = [](int size, int largest) {
    return size > 0 && size <= largest && size * 2 % kPackBytes == 0;
  };
  return size_of(dtype) == 2 && heads.sign != 0 && fits(heads.size, largest_key) &&
         fits(heads.value_size, kLargestFlashHead) &&
         std::ranges::all_of(operands, has_whole_packs);
}

/// The forward pass, for y and the statistics, and then the gradients.
class AttentionBackward {
 public:
  explicit AttentionBackward(const KernelSetup& setup)
      : dtype_(setup.problem.dtype()),
        heads_(setup.problem),
        operands_(setup, "q", "k", "v", "grad_y", "grad_q", "grad_k", "grad_v"),
        statistics_(workspace(setup, {heads_.count, setup.largest_launch.rows, 2}, DType::f32)) {
    if (setup.problem.pass == Pass::train) {
      y_ = setup.ragged("y");
    } else {
      room_for_y_ =
          workspace(setup, {setup.largest_launch.rows, width_of(setup, "grad_y")}, dtype_);
    }
  }

  void operator()(const Launch& launch) const {
    const auto [q, k, v, grad_y, grad_q, grad_k, grad_v] = operands_(launch);
    const Segments y =
        y_ ? launch.operands[*y_] : rows_like(grad_y, room_for_y_.data(), grad_y.row_bytes);
    const BackwardPlan plan{heads_,
                            {q.blocks, q.key_blocks},
                            {reinterpret_cast<Statistic*>(statistics_.data()), q.total_rows()}};
    attend(dtype_, heads_, {q, k, v, y}, {.statistics = plan.statistics});
    differentiate(Side::queries, plan, {q, grad_y, k, v, grad_q, y});
    differentiate(Side::keys, plan, {k, v, q, grad_y, grad_k, grad_v});
  }

 private:
  void differentiate(Side side, const BackwardPlan& plan, const BackwardOperands& operands) const {
    (suits_tensor_cores(dtype_, heads_, kLargestFlashHead, operands)
         ? differentiate_on_tensor_cores
         : differentiate_plainly)(dtype_, side, plan, operands);
    if (plan.mask.blocks != nullptr) repair_leaks(dtype_, side, plan, operands);
  }

  DType dtype_;
  Heads heads_;
  Operands<7> operands_;
  Tensor statistics_;
  /// Its position, where it is an output.
  std::optional<size_t> y_;
  Tensor room_for_y_;
};

int64_t key_groups_of(const Problem& problem) {
  return problem.has_input("k") ? problem.input("k").shape[0] : problem.input("k_cache").shape[2];
}

}  // namespace

Heads::Heads(int64_t heads, int64_t key_groups, int64_t head_size, bool is_causal,
             double given_scale)
    : count(static_cast<int>(heads)),
      groups(static_cast<int>(key_groups)),
      in_group(count / groups),
      size(static_cast<int>(head_size)),
      value_size(size),
      causal(is_causal),
      scale(static_cast<float>(std::clamp<double>(given_scale, -FLT_MAX, FLT_MAX))),
      sign(given_scale > 0   ? 1.0F
           : given_scale < 0 ? -1.0F
                             : 0.0F),
      factor(static_cast<float>(
          std::clamp<double>(std::abs(given_scale) * std::numbers::log2e, FLT_MIN, FLT_MAX))) {}

Heads::Heads(const Problem& problem)
    : Heads(problem.input("q").shape[0], key_groups_of(problem), problem.input("q").shape[1],
            problem.param<bool>("causal"), scale_of_scores(problem)) {
  if (problem.has_input("v")) value_size = static_cast<int>(problem.input("v").shape[1]);
  if (window_of(problem) < kMostAttentionRows) window = static_cast<int>(window_of(problem));
}

void attend(DType dtype, const Heads& heads, const AttentionOperands& operands,
            const AttentionExtras& extras) {
  const auto& [q, k, v, y] = operands;
  const ForwardPlan plan{
      heads, {q.blocks, q.key_blocks}, extras.paging, extras.split, extras.statistics};
  const ForwardOperands all{q, k, v, y, extras.pages};
  (suits_tensor_cores(dtype, heads, kLargestFlashKey, operands) ? attend_on_tensor_cores
                                                                : attend_plainly)(dtype, plan, all);
  if (plan.split.pieces > 0) merge_pieces(dtype, plan, all);
  if (q.blocks != nullptr) repair_leaks(dtype, plan, all);
}

KernelPtr attention(const KernelSetup& setup) {
  // The backward kernel then writes y, and keeps what it needs of the softmax as it does so.
  if (setup.problem.pass == Pass::train) return launching([](const Launch& /*launch*/) {});
  const Heads heads(setup.problem);
  return launching([heads, dtype = setup.problem.dtype(), splitter = KeySplitter(setup, heads),
                    pick = Operands<4>(setup, "q", "k", "v", "y")](const Launch& launch) {
    const AttentionOperands operands = pick(launch);
    attend(dtype, heads, operands, {.split = splitter(operands[0], operands[1])});
  });
}

KernelPtr attention_backward(const KernelSetup& setup) {
  return launching(AttentionBackward(setup));
}

OpKernels attention_kernels() { return {{"attention"}, attention, attention_backward}; }

}  // namespace jagbench::cuda
