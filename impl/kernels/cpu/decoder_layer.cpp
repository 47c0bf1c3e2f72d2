#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/packed_weight.h"
#include "impl/kernels/cpu/rope.h"
#include "impl/kernels/cpu/stages.h"
#include "impl/kernels/cpu/transformer_layer.h"

namespace jagbench::cpu {
namespace {

template <class A>
class DecoderLayerKernel final : public TransformerLayer<A> {
 public:
  explicit DecoderLayerKernel(const KernelSetup& setup)
      : TransformerLayer<A>(setup, setup.problem.input("k_weight").shape[0], /*causal=*/true),
        threads_(setup.threads),
        q_(layer(setup, "q_weight")),
        k_(layer(setup, "k_weight")),
        v_(layer(setup, "v_weight")),
        out_(layer(setup, "out_weight")),
        gate_(layer(setup, "gate_weight")),
        up_(layer(setup, "up_weight")),
        down_(layer(setup, "down_weight")),
        norm1_(setup, Norm::rms, "norm1_weight"),
        norm2_(setup, Norm::rms, "norm2_weight"),
        rotary_(setup, this->attention_shape().head_size),
        normalise_(layer_norm_routines().of<A>()),
        rotate_(rope_routines().of<A>()),
        apply_gate_(gate_routines().of<A>()),
        normalised_(setup.allocator, threads_.count, this->block_rows() * q_.depth()),
        gates_(setup.allocator, threads_.count, this->block_rows(), gate_.columns()),
        ups_(setup.allocator, threads_.count, this->block_rows(), gate_.columns()) {}

  void begin() override {
    for (const auto* weight : {&q_, &k_, &v_, &out_, &gate_, &up_, &down_}) weight->pack(threads_);
    norm1_.refresh();
    norm2_.refresh();
    rotary_.refresh();
  }

 private:
  static PackedWeight<A> layer(const KernelSetup& setup, const char* weight) {
    return PackedWeight<A>::of_layer(setup, weight, /*bias=*/"");
  }

  void project(const LayerBlock<A>& block) const override {
    normalise_(norm1_, block.stream, block.stream, block.count);
    A* to = block.projected;
    for (const auto* weight : {&q_, &k_, &v_}) {
      weight->multiply(block.stream, q_.depth(), block.count, to, block.projected_step, false);
      to += weight->columns();
    }
    const AttentionShape& shape = this->attention_shape();
    for_each_run_of_rows(
        block.segments, block.first, block.count, [&](const Piece& run, int64_t place) {
          const RowSpan* items = block.segments.blocks_of(run.segment);
          for (int64_t row = run.begin; row < run.end; ++row, ++place) {
            A* q_and_k = block.projected + place * block.projected_step;
            const int64_t position = row - (items != nullptr ? items[row].begin : 0);
            rotate_(rotary_, block.part, {q_and_k, q_and_k, shape.heads + shape.groups, position});
          }
        });
  }

  /// Each branch's last product is added straight onto the stream.
  void finish_rows(const LayerBlock<A>& block) const override {
    const int part = block.part;
    const int64_t count = block.count;
    const int64_t width = q_.depth();
    out_.multiply(block.projected, block.projected_step, count, block.stream, width, true);
    normalise_(norm2_, block.stream, normalised_[part], count);
    gate_.multiply(normalised_[part], width, count, gates_.row(part), gates_.step(), false);
    up_.multiply(normalised_[part], width, count, ups_.row(part), ups_.step(), false);
    for (int64_t row = 0; row < count; ++row)
      apply_gate_(gates_.row(part, row), ups_.row(part, row), gate_.columns());
    down_.multiply(gates_.row(part), gates_.step(), count, block.stream, width, true);
  }

  Threads threads_;
  PackedWeight<A> q_;
  PackedWeight<A> k_;
  PackedWeight<A> v_;
  PackedWeight<A> out_;
  PackedWeight<A> gate_;
  PackedWeight<A> up_;
  PackedWeight<A> down_;
  Affine<A> norm1_;
  Affine<A> norm2_;
  Rotary<A> rotary_;
  Normalise<A> normalise_;
  Rotate<A> rotate_;
  Gate<A> apply_gate_;
  Scratch<A> normalised_;
  Sheets<A> gates_;
  Sheets<A> ups_;
};

}  // namespace

KernelPtr decoder_layer(const KernelSetup& setup) {
  return make_for_dtype<DecoderLayerKernel>(setup);
}

OpKernels decoder_layer_kernels() { return {{"decoder_layer"}, decoder_layer}; }

}  // namespace jagbench::cpu
