#include "impl/kernels/cpu/packed_weight.h"

#include <atomic>

#include <fmt/format.h>

#include "impl/kernels/cpu/tiles.h"

// The depth is cut into even slabs. A slab's panels follow one another in memory, so that a block
// of rows reads the whole matrix in order.

namespace jagbench::cpu {
namespace {

/// So much of a block's rows and of two panels stays in L2, from which they stream fast enough.
/// Slabs thin enough for L1 lose more by adding to the output so often.
constexpr int64_t kSlabDepth = 768;
constexpr int64_t kMostBytesInL2 = int64_t{512} << 10;

template <class A>
constexpr bool kMayHoldPairs = std::is_same_v<A, float>;

}  // namespace

template <class A>
PackedWeight<A>::PackedWeight(const KernelSetup& setup, std::string_view name, MatrixView weight,
                              MatrixView bias, int64_t depth, int64_t columns)
    : gemm_(gemm_routines().of<A>()),
      pairs_(pair_multiplier(weight.dtype)),
      weight_(weight),
      bias_(bias),
      depth_(depth),
      columns_(columns),
      is_constant_(setup.constants.contains(name)),
      wide_bias_(setup.allocator, 1, columns) {
  const int64_t bytes = checked_product(
      steps(), checked_product(panel_count(), panel_columns() * int64_t{sizeof(A)}));
  if (!is_constant_) {
    panels_ = std::make_shared<WeightForm>(setup.allocator.allocate(bytes, Purpose::workspace));
    return;
  }
  const std::string key =
      fmt::format("panels of {} {}, {} by {} from {} in steps of {} and {}", panel_columns(),
                  pairs_ != nullptr ? "pairs" : "elements", depth, columns,
                  weight.data - setup.dense(name).data(), weight.row_step, weight.column_step);
  panels_ = setup.constants.find(name)->second->form(key, bytes, setup.allocator);
}

template <class A>
PackedWeight<A> PackedWeight<A>::of_layer(const KernelSetup& setup, std::string_view weight,
                                          std::string_view bias, int64_t first, int64_t count) {
  const Tensor matrix = setup.dense(weight);
  const Tensor vector = setup.dense(bias);
  return {setup,
          weight,
          view_of(matrix).at(first).transposed(),
          vector.defined() ? view_of(vector).at(0, first) : MatrixView{},
          matrix.shape()[1],
          count < 0 ? matrix.shape()[0] : count};
}

template <class A>
int64_t PackedWeight<A>::slab_steps() const {
  return even_block(steps(), pairs_ != nullptr ? kSlabDepth / 2 : kSlabDepth, kLineElements<A>);
}

template <class A>
A* PackedWeight<A>::panel(int64_t step, int64_t index) const {
  const int64_t slab = std::min(slab_steps(), steps() - step);
  return reinterpret_cast<A*>(panels_->storage->data()) +
         (step * panel_count() + index * slab) * panel_columns();
}

template <class A>
void PackedWeight<A>::pack(const Threads& threads) const {
  std::fill_n(wide_bias_[0], round_up(columns_, kLineElements<A>), 0);
  if (bias_.data != nullptr) load_block(bias_, 1, columns_, wide_bias_[0], 0);
  if (!is_constant_) return fill_panels(threads);
  std::call_once(panels_->filled, [&] { fill_panels(threads); });
}

template <class A>
void PackedWeight<A>::fill_panels(const Threads& threads) const {
  const int64_t width = panel_columns();
  const int64_t slab = slab_steps();
  std::atomic<bool> has_subnormal = false;
  const auto fill = [&](int64_t step, int64_t index) {
    const int64_t real = std::min(width, columns_ - index * width);
    A* to = panel(step, index);
    if constexpr (kMayHoldPairs<A>) {
      if (pairs_ != nullptr) {
        const int64_t depth = std::min(2 * slab, depth_ - 2 * step);
        if (pack_pairs(weight_.at(2 * step, index * width), depth, real, to, width))
          has_subnormal = true;
        return;
      }
    }
    const int64_t depth = std::min(slab, depth_ - step);
    if (real < width) std::fill_n(to, depth * width, 0);
    load_block(weight_.at(step, index * width), depth, real, to, width);
  };
  const int parts = parts_for(threads, 0.3 * static_cast<double>(columns_ * depth_));
  for_each_part(threads, parts, [&](int part) {
    for (int64_t p = panel_count() * part / parts; p < panel_count() * (part + 1) / parts; ++p) {
      for (int64_t step = 0; step < steps(); step += slab) fill(step, p);
    }
  });
  panels_->has_subnormal = has_subnormal;
}

template <class A>
template <class Multiply>
void PackedWeight<A>::for_each_product(const Job& job, int64_t step, int64_t left_first,
                                       const Multiply& multiply) const {
  const int64_t width = panel_columns();
  const int64_t depth = std::min(slab_steps(), steps() - step);
  const bool outgrows_l2 =
      (job.end - job.first) * width * steps() * int64_t{sizeof(A)} > kMostBytesInL2;
  const A* right = panel(step, job.first);
  for (int64_t p = job.first; p < job.end; ++p, right += depth * width) {
    multiply(Product<A>{.right = right,
                        .right_step = width,
                        .depth = depth,
                        .columns = std::min(width, columns_ - p * width),
                        .accumulate = job.accumulate || step > 0,
                        .bias = step == 0 ? wide_bias_[0] + p * width : nullptr,
                        .left_first = left_first,
                        .out_first = p * width,
                        .next_panel = outgrows_l2 ? right + depth * width : nullptr,
                        .upcoming = job.upcoming});
  }
}

template <class A>
void PackedWeight<A>::multiply(const A* const* left, int64_t rows, A* const* out, bool accumulate,
                               int64_t first, int64_t end, FetchQueue* upcoming) const {
  const Job job{accumulate, first, end, upcoming};
  const int64_t slab = slab_steps();
  int64_t step = 0;
  do {
    if (pairs_ == nullptr) {
      for_each_product(job, step, step, [&](const Product<A>& product) {
        gemm_.multiply_rows(left, rows, product, out);
      });
    } else if constexpr (kMayHoldPairs<A>) {
      // An odd number of lines apart, as in Sheets.
      alignas(kLineBytes) float narrowed[kBlockRows][kSlabDepth / 2 + kLineElements<float>];
      const float* starts[kBlockRows];
      const int64_t depth = std::min(2 * slab, depth_ - 2 * step);
      for (int64_t row = 0; row < rows; ++row) {
        narrow_to_pairs(left[row] + 2 * step, depth, narrowed[row]);
        starts[row] = narrowed[row];
      }
      const PairedRows paired(pairs_, starts, rows, pairs_in(depth), panels_->has_subnormal);
      for_each_product(job, step, 0,
                       [&](const Product<A>& product) { paired.multiply(product, out); });
    }
    step += slab;
  } while (step < steps());
}

template <class A>
void PackedWeight<A>::multiply(const A* left, int64_t left_step, int64_t rows, A* out,
                               int64_t out_step, bool accumulate, int64_t first,
                               int64_t end) const {
  for_each_block_of_rows(
      left, left_step, rows, out, out_step, [&](const A* const* from, int64_t count, A* const* to) {
        multiply(from, count, to, accumulate, first, end < 0 ? panel_count() : end);
      });
}

template <class A>
void PackedWeight<A>::multiply(const uint16_t* const* left, int64_t rows, A* const* out,
                               bool accumulate, int64_t first, int64_t end,
                               FetchQueue* upcoming) const {
  if constexpr (kMayHoldPairs<A>) {
    const float* starts[kBlockRows];
    for (int64_t row = 0; row < rows; ++row)
      starts[row] = reinterpret_cast<const float*>(left[row]);
    const PairedRows paired(pairs_, starts, rows, steps(), panels_->has_subnormal);
    int64_t step = 0;
    do {
      for_each_product({accumulate, first, end, upcoming}, step, step,
                       [&](const Product<A>& product) { paired.multiply(product, out); });
      step += slab_steps();
    } while (step < steps());
  }
}

template class PackedWeight<float>;
template class PackedWeight<double>;

}  // namespace jagbench::cpu
