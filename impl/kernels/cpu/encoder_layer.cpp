#include "impl/kernels/cpu/attention_tiling.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/packed_weight.h"
#include "impl/kernels/cpu/stages.h"

namespace jagbench::cpu {
namespace {

/// Rows for each thread that go through the layer together, unless one item has more. Their q, k
/// and v are the only intermediates that leave a core's own cache.
constexpr int64_t kRowsAThread = 1024;

AttentionShape self_attention(const Problem& problem) {
  const auto heads = static_cast<int64_t>(problem.param<double>("heads"));
  const int64_t size = problem.input("x").shape[0] / heads;
  return {heads,
          heads,
          size,
          false,
          1 / std::sqrt(static_cast<double>(size)),
          problem.largest_extent()};
}

/// Three steps on a few whole items at a time: the input projection; attention, whose result takes
/// the place of q; and all the rest, fused, on one block of rows after another.
template <class A>
class EncoderLayerKernel final : public Kernel {
 public:
  explicit EncoderLayerKernel(const KernelSetup& setup)
      : x_(setup.ragged("x")),
        y_(setup.ragged("y")),
        dtype_(setup.problem.dtype()),
        width_(setup.problem.input("x").shape[0]),
        threads_(setup.threads),
        capacity_(std::min(setup.largest_launch.rows, std::max(setup.problem.lengths.longest(),
                                                               kRowsAThread * threads_.count))),
        in_(PackedWeight<A>::of_layer(setup, "in_weight", "in_bias")),
        out_(PackedWeight<A>::of_layer(setup, "out_weight", "out_bias")),
        ff1_(PackedWeight<A>::of_layer(setup, "ff1_weight", "ff1_bias")),
        ff2_(PackedWeight<A>::of_layer(setup, "ff2_weight", "ff2_bias")),
        norm1_(setup, "norm1_weight", "norm1_bias"),
        norm2_(setup, "norm2_weight", "norm2_bias"),
        apply_(pointwise_routines().of<A>()),
        normalise_(layer_norm_routines().of<A>()),
        attention_(setup, self_attention(setup.problem)),
        projected_(setup.allocator, 1, capacity_, in_.columns()),
        residual_(setup.allocator, threads_.count, std::min(kBlockRows, capacity_) * width_),
        hidden_(setup.allocator, threads_.count, std::min(kBlockRows, capacity_), ff1_.columns()) {}

  void begin() override {
    for (const auto* weight : {&in_, &out_, &ff1_, &ff2_}) weight->pack(threads_);
    norm1_.refresh();
    norm2_.refresh();
  }

  void launch(const Launch& launch) override {
    const Segments& x = launch.operands[x_];
    for (int64_t first = 0, end = 0; first < x.count; first = end) {
      while (end < x.count && x.rows_before(end + 1) - x.rows_before(first) <= capacity_) ++end;
      do_segments(launch, first, end);
    }
  }

 private:
  void do_segments(const Launch& launch, int64_t first, int64_t end) const {
    const Segments& x = launch.operands[x_];
    const Segments projected{.count = end - first,
                             .row_bytes = projected_.step() * int64_t{sizeof(A)},
                             .base = reinterpret_cast<std::byte*>(projected_.row(0)),
                             .offsets = x.offsets != nullptr ? x.offsets + first : nullptr,
                             .uniform_rows = x.uniform_rows,
                             .mask = x.mask_of(first),
                             .blocks = x.blocks_of(first)};
    const int64_t rows = projected.total_rows();
    if (rows == 0) return;
    const int64_t first_row = x.rows_before(first);
    for_each_block(rows, in_.row_ns(), [&](int part, int64_t row, int64_t count) {
      in_.multiply(load_rows(x, part, first_row + row, count), width_, count,
                   projected_.row(0, row), projected_.step(), false);
    });

    const AttentionShape& shape = attention_.shape();
    const auto third = [&](int64_t which) {
      return Heads{projected, kDTypeOf<A>, shape.head_size, which * shape.heads};
    };
    attention_.forward({third(0), third(1), third(2)}, third(0));

    const Segments& y = launch.operands[y_];
    for_each_block(rows, 3 * in_.row_ns(), [&](int part, int64_t row, int64_t count) {
      A* stream = load_rows(x, part, first_row + row, count);
      finish_rows(part, projected_.row(0, row), count, stream);
      for_each_run_of_rows(y, first_row + row, count, [&](const Piece& run, int64_t place) {
        store_block(stream + place * width_, width_, run.size(), width_,
                    view_of(y, run.segment, dtype_).at(run.begin));
      });
    });
  }

  /// Calls `visit(part, first row, count)` for blocks that come out even among the threads.
  template <class Visit>
  void for_each_block(int64_t rows, double row_ns, const Visit& visit) const {
    const int parts = parts_for(threads_, static_cast<double>(rows) * row_ns);
    const int64_t blocks = round_up(ceil_div(rows, kBlockRows), parts);
    const int64_t tiles = ceil_div(rows, kTileRows);
    for_each_task(threads_, parts, blocks, [&](int part, int64_t block) {
      const int64_t first = tiles * block / blocks * kTileRows;
      const int64_t end = std::min(rows, tiles * (block + 1) / blocks * kTileRows);
      if (first < end) visit(part, first, end - first);
    });
  }

  A* load_rows(const Segments& x, int part, int64_t first_row, int64_t count) const {
    for_each_run_of_rows(x, first_row, count, [&](const Piece& run, int64_t place) {
      load_block(view_of(x, run.segment, dtype_).at(run.begin), run.size(), width_,
                 residual_[part] + place * width_, width_);
    });
    return residual_[part];
  }

  /// `stream` starts as x and ends as y. Each product is added straight onto it, with its bias.
  void finish_rows(int part, const A* attended, int64_t count, A* stream) const {
    out_.multiply(attended, projected_.step(), count, stream, width_, true);
    normalise_(norm1_, stream, stream, count);
    ff1_.multiply(stream, width_, count, hidden_.row(part), hidden_.step(), false);
    for (int64_t row = 0; row < count; ++row)
      apply_(Function::gelu, hidden_.row(part, row), hidden_.row(part, row), ff1_.columns());
    ff2_.multiply(hidden_.row(part), hidden_.step(), count, stream, width_, true);
    normalise_(norm2_, stream, stream, count);
  }

  size_t x_;
  size_t y_;
  DType dtype_;
  int64_t width_;
  Threads threads_;
  int64_t capacity_;
  PackedWeight<A> in_;
  PackedWeight<A> out_;
  PackedWeight<A> ff1_;
  PackedWeight<A> ff2_;
  Affine<A> norm1_;
  Affine<A> norm2_;
  Apply<A> apply_;
  Normalise<A> normalise_;
  AttentionTiling<A> attention_;
  Sheets<A> projected_;
  Scratch<A> residual_;
  Sheets<A> hidden_;
};

}  // namespace

KernelPtr encoder_layer(const KernelSetup& setup) {
  return make_for_dtype<EncoderLayerKernel>(setup);
}

OpKernels encoder_layer_kernels() { return {{"encoder_layer"}, encoder_layer}; }

}  // namespace jagbench::cpu
