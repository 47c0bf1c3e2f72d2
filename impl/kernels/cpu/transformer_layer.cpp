#include "impl/kernels/cpu/transformer_layer.h"

#include <cmath>

namespace jagbench::cpu {
namespace {

/// Rows for each thread that go through the layer together, unless one item has more. Their q, k
/// and v are the only intermediates that leave a core's own cache.
constexpr int64_t kRowsAThread = 1024;

AttentionShape self_attention(const Problem& problem, int64_t key_width, bool causal) {
  const auto heads = static_cast<int64_t>(problem.param<double>("heads"));
  const int64_t size = problem.input("x").shape[0] / heads;
  return {heads,
          key_width / size,
          size,
          size,
          causal,
          1 / std::sqrt(static_cast<double>(size)),
          problem.largest_extent()};
}

/// Calls `visit(part, first row, count)` for blocks that come out even among the threads.
template <class Visit>
void for_each_block(const Threads& threads, int64_t rows, double row_ns, const Visit& visit) {
  const int parts = parts_for(threads, static_cast<double>(rows) * row_ns);
  const int64_t blocks = round_up(ceil_div(rows, kBlockRows), parts);
  const int64_t tiles = ceil_div(rows, kTileRows);
  for_each_task(threads, parts, blocks, [&](int part, int64_t block) {
    const int64_t first = tiles * block / blocks * kTileRows;
    const int64_t end = std::min(rows, tiles * (block + 1) / blocks * kTileRows);
    if (first < end) visit(part, first, end - first);
  });
}

}  // namespace

template <class A>
TransformerLayer<A>::TransformerLayer(const KernelSetup& setup, int64_t key_width, bool causal)
    : x_(setup.ragged("x")),
      y_(setup.ragged("y")),
      dtype_(setup.problem.dtype()),
      width_(setup.problem.input("x").shape[0]),
      threads_(setup.threads),
      capacity_(std::min(setup.largest_launch.rows,
                         std::max(setup.problem.lengths.longest(), kRowsAThread * threads_.count))),
      attention_(setup, self_attention(setup.problem, key_width, causal)),
      projected_(setup.allocator, 1, capacity_, width_ + 2 * key_width),
      streams_(setup.allocator, threads_.count, block_rows() * width_) {}

template <class A>
void TransformerLayer<A>::launch(const Launch& launch) {
  const Segments& x = launch.operands[x_];
  for (int64_t first = 0, end = 0; first < x.count; first = end) {
    while (end < x.count && x.rows_before(end + 1) - x.rows_before(first) <= capacity_) ++end;
    do_segments(launch, first, end);
  }
}

template <class A>
void TransformerLayer<A>::do_segments(const Launch& launch, int64_t first, int64_t end) const {
  const Segments& x = launch.operands[x_];
  const Segments projected{.count = end - first,
                           .row_bytes = projected_.step() * int64_t{sizeof(A)},
                           .base = reinterpret_cast<std::byte*>(projected_.row(0)),
                           .offsets = x.offsets != nullptr ? x.offsets + first : nullptr,
                           .uniform_rows = x.uniform_rows,
                           .mask = x.mask_of(first),
                           .blocks = x.blocks_of(first),
                           .key_blocks = x.blocks_of(first)};
  const int64_t rows = projected.total_rows();
  if (rows == 0) return;
  const int64_t first_row = x.rows_before(first);
  const auto load = [&](int part, int64_t row, int64_t count) {
    for_each_run_of_rows(x, first_row + row, count, [&](const Piece& run, int64_t place) {
      load_block(view_of(x, run.segment, dtype_).at(run.begin), run.size(), width_,
                 streams_[part] + place * width_, width_);
    });
    return LayerBlock<A>{
        part, projected, row, count, streams_[part], projected_.row(0, row), projected_.step()};
  };

  const double row_ns = kMultiplyAddNs * static_cast<double>((width_ + 1) * projected_.step());
  for_each_block(threads_, rows, row_ns,
                 [&](int part, int64_t row, int64_t count) { project(load(part, row, count)); });

  const AttentionShape& shape = attention_.shape();
  const auto from_head = [&](int64_t head) {
    return Heads{projected, kDTypeOf<A>, shape.head_size, head};
  };
  attention_.forward({from_head(0), from_head(shape.heads), from_head(shape.heads + shape.groups)},
                     from_head(0));

  const Segments& y = launch.operands[y_];
  for_each_block(threads_, rows, 3 * row_ns, [&](int part, int64_t row, int64_t count) {
    finish_rows(load(part, row, count));
    for_each_run_of_rows(y, first_row + row, count, [&](const Piece& run, int64_t place) {
      store_block(streams_[part] + place * width_, width_, run.size(), width_,
                  view_of(y, run.segment, dtype_).at(run.begin));
    });
  });
}

template class TransformerLayer<float>;
template class TransformerLayer<double>;

}  // namespace jagbench::cpu
