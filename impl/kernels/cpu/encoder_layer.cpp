#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/packed_weight.h"
#include "impl/kernels/cpu/stages.h"
#include "impl/kernels/cpu/transformer_layer.h"

namespace jagbench::cpu {
namespace {

template <class A>
class EncoderLayerKernel final : public TransformerLayer<A> {
 public:
  explicit EncoderLayerKernel(const KernelSetup& setup)
      : TransformerLayer<A>(setup, /*key_width=*/setup.problem.input("x").shape[0],
                            /*causal=*/false),
        threads_(setup.threads),
        in_(PackedWeight<A>::of_layer(setup, "in_weight", "in_bias")),
        out_(PackedWeight<A>::of_layer(setup, "out_weight", "out_bias")),
        ff1_(PackedWeight<A>::of_layer(setup, "ff1_weight", "ff1_bias")),
        ff2_(PackedWeight<A>::of_layer(setup, "ff2_weight", "ff2_bias")),
        norm1_(setup, Norm::layer, "norm1_weight", "norm1_bias"),
        norm2_(setup, Norm::layer, "norm2_weight", "norm2_bias"),
        apply_(pointwise_routines().of<A>()),
        normalise_(layer_norm_routines().of<A>()),
        hidden_(setup.allocator, threads_.count, this->block_rows(), ff1_.columns()) {}

  void begin() override {
    for (const auto* weight : {&in_, &out_, &ff1_, &ff2_}) weight->pack(threads_);
    norm1_.refresh();
    norm2_.refresh();
  }

 private:
  void project(const LayerBlock<A>& block) const override {
    in_.multiply(block.stream, in_.depth(), block.count, block.projected, block.projected_step,
                 false);
  }

  /// Each product is added straight onto the stream, with its bias.
  void finish_rows(const LayerBlock<A>& block) const override {
    const int part = block.part;
    const int64_t count = block.count;
    const int64_t width = in_.depth();
    A* stream = block.stream;
    out_.multiply(block.projected, block.projected_step, count, stream, width, true);
    normalise_(norm1_, stream, stream, count);
    ff1_.multiply(stream, width, count, hidden_.row(part), hidden_.step(), false);
    for (int64_t row = 0; row < count; ++row)
      apply_(Function::gelu, hidden_.row(part, row), hidden_.row(part, row), ff1_.columns());
    ff2_.multiply(hidden_.row(part), hidden_.step(), count, stream, width, true);
    normalise_(norm2_, stream, stream, count);
  }

  Threads threads_;
  PackedWeight<A> in_;
  PackedWeight<A> out_;
  PackedWeight<A> ff1_;
  PackedWeight<A> ff2_;
  Affine<A> norm1_;
  Affine<A> norm2_;
  Apply<A> apply_;
  Normalise<A> normalise_;
  Sheets<A> hidden_;
};

}  // namespace

KernelPtr encoder_layer(const KernelSetup& setup) {
  return make_for_dtype<EncoderLayerKernel>(setup);
}

OpKernels encoder_layer_kernels() { return {{"encoder_layer"}, encoder_layer}; }

}  // namespace jagbench::cpu
