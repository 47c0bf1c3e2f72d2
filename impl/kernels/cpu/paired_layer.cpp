#include "impl/kernels/cpu/paired_layer.h"

#include <bit>

#include "impl/core/half.h"
#include "impl/kernels/cpu/strided_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/paired_layer.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

bool has_subnormal(const uint16_t* bits, int64_t count) {
  // Without its sign and less one, a zero wraps round to the top and a subnormal stays lowest.
  uint16_t least = UINT16_MAX;
#pragma omp simd reduction(min : least)
  for (int64_t i = 0; i < count; ++i)
    least = std::min(least, static_cast<uint16_t>((bits[i] & 0x7fff) - 1));
  return least < 0x7f;
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {
namespace {

HWY_EXPORT(has_subnormal);

PackedWeight<float> in_pairs(const Allocator& allocator, const Tensor& matrix, const Tensor& bias) {
  const int64_t pairs = matrix.shape()[1] / 2;
  Gemm<float> gemm = gemm_routines().single;
  gemm.multiply_rows = gemm.multiply_pairs;
  return {allocator,
          MatrixView{matrix.data(), DType::f32, pairs}.transposed(),
          bias.defined() ? view_of(bias) : MatrixView{},
          pairs,
          matrix.shape()[0],
          gemm};
}

const uint16_t* bits_of(const Tensor& tensor) {
  return reinterpret_cast<const uint16_t*>(tensor.data());
}

float widened(uint16_t bits) { return static_cast<float>(std::bit_cast<BFloat16>(bits)); }

}  // namespace

bool PairedLayer::suits(const KernelSetup& setup, bool backward) {
  return setup.problem.dtype() == DType::bf16 && !setup.strided &&
         setup.operand("weight").shape[backward ? 0 : 1] % 2 == 0 &&
         gemm_routines().single.multiply_pairs != nullptr;
}

PairedLayer::PairedLayer(const KernelSetup& setup, bool backward)
    : given_(setup.dense("weight")),
      matrix_(backward ? Tensor::empty({given_.shape()[1], given_.shape()[0]}, DType::bf16,
                                       setup.allocator, Purpose::workspace)
                       : given_),
      backward_(backward),
      bias_(backward ? Tensor() : setup.dense("bias")),
      weight_(in_pairs(setup.allocator, matrix_, bias_)) {}

void PairedLayer::pack(const Threads& threads) {
  if (backward_) {
    const Dims& shape = matrix_.shape();
    copy_strided(shape, DType::bf16, given_.data(), {1, shape[0]}, matrix_.data(), {shape[1], 1});
  }
  weight_.pack(threads);
  weight_has_subnormal_ =
      HWY_DYNAMIC_DISPATCH(has_subnormal)(bits_of(matrix_), matrix_.shape().product());
}

void PairedLayer::multiply(const Element* const* left, int64_t rows, float* const* out,
                           int64_t first_panel, int64_t end_panel, FetchQueue* upcoming) const {
  const float* pairs[kBlockRows];
  for (int64_t row = 0; row < rows; ++row) pairs[row] = reinterpret_cast<const float*>(left[row]);
  if (!weight_has_subnormal_)
    weight_.multiply(pairs, rows, out, false, first_panel, end_panel, upcoming);
  for (int64_t row = 0; row < rows; ++row) {
    if (weight_has_subnormal_ ||
        HWY_DYNAMIC_DISPATCH(has_subnormal)(left[row], 2 * weight_.depth())) {
      multiply_exactly(left[row], out[row], first_panel * weight_.panel_columns(),
                       std::min(end_panel * weight_.panel_columns(), weight_.columns()));
    }
  }
}

void PairedLayer::multiply_exactly(const Element* left, float* out, int64_t first,
                                   int64_t end) const {
  const int64_t depth = matrix_.shape()[1];
  for (int64_t column = first; column < end; ++column) {
    const Element* weights = bits_of(matrix_) + column * depth;
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t k = 0; k < depth; ++k) sum += widened(left[k]) * widened(weights[k]);
    out[column] = bias_.defined() ? sum + widened(bits_of(bias_)[column]) : sum;
  }
}

}  // namespace jagbench::cpu
#endif
