#include <optional>

#include "impl/kernels/cuda/column_sums.h"
#include "impl/kernels/cuda/products.h"
#include "impl/kernels/cuda/stages.h"

namespace jagbench::cuda {
namespace {

/// Every row of one operand times the weight: one flat product, or a group where rows have gaps.
class TimesWeight {
 public:
  TimesWeight(const KernelSetup& setup, const char* from, const char* to, bool forward)
      : dtype_(setup.problem.dtype()),
        operands_(setup, from, to),
        depth_(width_of(setup, from)),
        columns_(width_of(setup, to)),
        weight_{data_of(setup, "weight"), width_of(setup, "x"), forward},
        bias_(forward ? data_of(setup, "bias") : nullptr) {
    if (setup.gaps) group_.emplace(setup);
  }

  void operator()(const Launch& launch) {
    const std::array<Segments, 2> operands = operands_(launch);
    const Segments& from = operands[0];
    const Segments& to = operands[1];
    if (!from.has_gaps() && !to.has_gaps())
      return multiply_with_bias(product(from.base, from.total_rows(), to.base), dtype_, bias_);
    if (bias_ != nullptr) repeat_row(dtype_, bias_, to);
    const auto product_of = [&](int64_t segment) {
      return product(from.data<std::byte>(segment), from.rows(segment),
                     to.data<std::byte>(segment));
    };
    group_->run(launch, from, product_of, bias_ != nullptr ? 1 : 0);
  }

 private:
  Product product(const std::byte* from, int64_t rows, std::byte* to) const {
    return {rows, columns_, depth_, {from, depth_}, weight_, to};
  }

  DType dtype_;
  Operands<2> operands_;
  int64_t depth_;
  int64_t columns_;
  Factor weight_;
  const std::byte* bias_;
  std::optional<GroupedProducts> group_;
};

/// The gradients that are summed over the batch.
class SharedGradients final : public Kernel {
 public:
  explicit SharedGradients(const KernelSetup& setup)
      : operands_(setup, "grad_y", "x"),
        dense_grad_y_(setup, "grad_y", true),
        dense_x_(setup, "x", true),
        grad_weight_(setup.dense("grad_weight")),
        sum_(grad_weight_) {
    if (!setup.one_launch() && sum_.dtype() != DType::f32)
      sum_ = workspace(setup, sum_.shape(), DType::f32);
    if (setup.problem.has_input("bias"))
      bias_sums_.emplace(setup, width_of(setup, "grad_y"), setup.dense("grad_bias"), Tensor(),
                         false);
  }

  void launch(const Launch& launch) override {
    const auto [grad_y, x] = operands_(launch);
    if (bias_sums_) bias_sums_->add(launch, grad_y, grad_y);
    if (x.total_rows() == 0) return;
    const Dims& shape = sum_.shape();
    multiply({shape[0],
              shape[1],
              x.total_rows(),
              {dense_grad_y_(grad_y).base, shape[0], true},
              {dense_x_(x).base, shape[1]},
              sum_.data()},
             {grad_weight_.dtype(), sum_.dtype()}, begun_ ? 1 : 0);
    begun_ = true;
  }

  void finish() override {
    if (bias_sums_) bias_sums_->finish();
    if (!begun_) set_to_zero(grad_weight_);
    if (begun_ && sum_.dtype() != grad_weight_.dtype())
      round_floats(sum_.data_as<float>(), grad_weight_.dtype(), grad_weight_.data(),
                   sum_.elements());
    begun_ = false;
  }

 private:
  Operands<2> operands_;
  DenseRows dense_grad_y_;
  DenseRows dense_x_;
  Tensor grad_weight_;
  /// The same, unless several launches must add up in f32.
  Tensor sum_;
  std::optional<ColumnSums> bias_sums_;
  bool begun_ = false;
};

}  // namespace

KernelPtr linear(const KernelSetup& setup) { return launching(TimesWeight(setup, "x", "y", true)); }

KernelPtr linear_backward(const KernelSetup& setup) {
  return fused(launching(TimesWeight(setup, "grad_y", "grad_x", false)),
               std::make_unique<SharedGradients>(setup));
}

OpKernels linear_kernels() { return {{"linear"}, linear, linear_backward}; }

}  // namespace jagbench::cuda
