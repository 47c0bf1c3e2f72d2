#include "impl/kernels/cpu/block_product.h"

namespace jagbench::cpu {
namespace {

constexpr int64_t kDepth = 128;
constexpr int64_t kFewColumns = 64;
/// With no more rows than this, copying the right operand costs more than it saves.
constexpr int64_t kFewRows = kBlockRows;
/// That operand is then read in slabs thin enough to be fetched in order.
constexpr int64_t kThinDepth = 32;

}  // namespace

// A product may be done as its transpose, so each sheet has room for either side.
template <class A>
BlockProduct<A>::BlockProduct(const KernelSetup& setup, int64_t rows, int64_t depth,
                              int64_t columns)
    : gemm_(gemm_routines().of<A>()),
      pairs_(pair_multiplier(setup.problem.dtype())),
      left_(setup.allocator, setup.threads.count, std::min(std::max(rows, columns), kRows),
            std::min(depth, kDepth)),
      right_(setup.allocator, setup.threads.count, std::min(depth, kDepth),
             std::min(columns, kColumns)),
      result_(setup.allocator, setup.threads.count, std::min(std::max(rows, columns), kRows),
              std::min(columns, kColumns)) {}

template <class A>
void BlockProduct<A>::multiply(int part, const Factors& factors, const MatrixView& out) const {
  const auto& [left, right, rows, depth, columns, mask] = factors;
  if (right.column_step != 1 && right.row_step == 1 && 4 * rows < columns) {
    // Transposing the few left rows and the result is less work than transposing the right operand.
    return multiply(part, {right.transposed(), left.transposed(), columns, depth, rows, mask},
                    out.transposed());
  }
  // With both in place no sheet limits the columns, and whole rows are read in order.
  const int64_t most_columns =
      reads_right_in_place(factors) && out.has_plain_rows<A>() ? columns : kColumns;
  for (int64_t row = 0; row < rows; row += kRows) {
    for (int64_t column = 0; column < columns; column += most_columns) {
      const Factors block{left.at(row),
                          right.at(0, column),
                          std::min(kRows, rows - row),
                          depth,
                          std::min(most_columns, columns - column),
                          mask};
      const MatrixView to = out.at(row, column);
      // In a sheet, a few columns become whole vectors, which spares the micro-kernel a narrow
      // pass.
      const bool has_narrow_end = block.columns % gemm_.lanes != 0 && block.columns < kFewColumns;
      if (to.has_plain_rows<A>() && !has_narrow_end) {
        multiply_block(part, block, to.elements<A>(), to.row_step, block.columns);
      } else {
        multiply_into_result(part, block);
        store_block(result_.row(part), result_.step(), block.rows, block.columns, to);
      }
    }
  }
}

template <class A>
bool BlockProduct<A>::reads_right_in_place(const Factors& factors) {
  return factors.right.has_plain_rows<A>() && factors.mask == nullptr && factors.rows <= kFewRows &&
         factors.columns % kLineElements<A> == 0;
}

template <class A>
void BlockProduct<A>::multiply_into_result(int part, const Factors& factors) const {
  multiply_block(part, factors, result_.row(part), result_.step(),
                 round_up(factors.columns, gemm_.lanes));
}

template <class A>
void BlockProduct<A>::multiply_block(int part, const Factors& factors, A* out, int64_t out_step,
                                     int64_t out_columns) const {
  if constexpr (std::is_same_v<A, float>) {
    if (pairs_ != nullptr) return multiply_in_pairs(part, factors, out, out_step);
  }
  const bool right_in_place = reads_right_in_place(factors);
  const int64_t step = right_in_place ? kThinDepth : kDepth;
  int64_t k = 0;
  do {
    const int64_t depth = std::min(step, factors.depth - k);
    const uint8_t* mask = factors.mask != nullptr ? factors.mask + k : nullptr;
    MatrixView left = factors.left.at(0, k);
    MatrixView right = factors.right.at(k);
    if (!right_in_place)
      right = view_of(right_.load(part, right, depth, factors.columns, 0, mask), right_.step());
    if (!left.has_plain_rows<A>() || mask != nullptr) {
      left = view_of(left_.load(part, left, factors.rows, depth), left_.step());
    }
    // In both operands, since 0 times the NaN in either would spoil every sum.
    for (int64_t i = 0; mask != nullptr && i < depth; ++i) {
      for (int64_t row = 0; mask[i] == 0 && row < factors.rows; ++row) left_.row(part, row)[i] = 0;
    }

    const Product<A> product{.right = right.elements<A>(),
                             .right_step = right.row_step,
                             .depth = depth,
                             .columns = out_columns,
                             .accumulate = k > 0,
                             .fetch_next = right_in_place && right.row_step == factors.columns};
    gemm_.multiply(left.elements<A>(), left.row_step, factors.rows, product, out, out_step);
    k += step;
  } while (k < factors.depth);
}

template <class A>
void BlockProduct<A>::multiply_in_pairs(int part, const Factors& factors, float* out,
                                        int64_t out_step) const requires std::is_same_v<A, float> {
  const MatrixView halves{reinterpret_cast<std::byte*>(left_.row(part)), DType::bf16,
                          2 * left_.step()};
  int64_t k = 0;
  do {
    const int64_t depth = std::min(2 * kDepth, factors.depth - k);
    const int64_t pairs = pairs_in(depth);
    // Masks mark the first rows. The rest become zeros in both operands, as in `multiply_block`.
    const int64_t real =
        factors.mask != nullptr ? std::count(factors.mask + k, factors.mask + k + depth, 1) : depth;
    const bool has_subnormal =
        pack_pairs(factors.right.at(k), real, factors.columns, right_.row(part), right_.step());
    std::fill(right_.row(part, pairs_in(real)), right_.row(part, pairs), 0);
    copy_block(factors.left.at(0, k), factors.rows, real, halves);
    for (int64_t row = 0; real < 2 * pairs && row < factors.rows; ++row)
      std::fill(halves.at(row, real).data, halves.at(row, 2 * pairs).data, std::byte{0});
    const Product<float> product{right_.row(part), right_.step(), pairs, factors.columns, k > 0};
    for_each_block_of_rows(
        left_.row(part), left_.step(), factors.rows, out, out_step,
        [&](const float* const* from, int64_t count, float* const* to) {
          PairedRows(pairs_, from, count, pairs, has_subnormal).multiply(product, to);
        });
    k += 2 * kDepth;
  } while (k < factors.depth);
}

template class BlockProduct<float>;
template class BlockProduct<double>;

}  // namespace jagbench::cpu
