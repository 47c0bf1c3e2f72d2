// The grouped GEMMs: a product for each item, in tiles that are scheduled across items.
#include "impl/kernels/cpu/block_product.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/tiles.h"

namespace jagbench::cpu {
namespace {

double product_ns(int64_t depth, int64_t columns) {
  return kMultiplyAddNs * static_cast<double>(depth + 8) * static_cast<double>(columns + 8);
}

struct ItemProduct {
  Factors factors;
  MatrixView out;
};

/// Does `product_of(segment)` for each segment of `rows`, which gives the rows of its result.
template <class A, class ProductOf>
void multiply_all(const BlockProduct<A>& blocks, const Threads& threads, const Segments& rows,
                  const ProductOf& product_of) {
  // Slices are shares of the columns, for when there are too few rows to go round.
  const Tiles tiles(rows, {kBlockRows, BlockProduct<A>::kRows, threads.count}, threads,
                    [&](int64_t segment) {
                      const Factors factors = product_of(segment).factors;
                      return product_ns(factors.depth, factors.columns);
                    });
  tiles.run([&](int part, const Piece& tile, int64_t first_slice, int64_t end_slice) {
    auto [factors, out] = product_of(tile.segment);
    const int64_t share = round_up(ceil_div(factors.columns, threads.count), kLineElements<A>);
    const int64_t column = std::min(first_slice * share, factors.columns);
    factors.left = factors.left.at(tile.begin);
    factors.right = factors.right.at(0, column);
    factors.rows = tile.size();
    factors.columns = std::min(end_slice * share, factors.columns) - column;
    blocks.multiply(part, factors, out.at(tile.begin, column));
  });
}

/// y = x other, or for the backward pass grad_x = grad_y other'.
template <class A>
class TimesOwnMatrix final : public Kernel {
 public:
  TimesOwnMatrix(const KernelSetup& setup, bool backward)
      : backward_(backward),
        in_(setup.ragged(backward ? "grad_y" : "x")),
        out_(setup.ragged(backward ? "grad_x" : "y")),
        other_(setup.dense("other")),
        depth_(other_.shape()[backward ? 2 : 1]),
        columns_(other_.shape()[backward ? 1 : 2]),
        threads_(setup.threads),
        blocks_(setup, setup.problem.lengths.longest(), depth_, columns_) {}

  void launch(const Launch& launch) override {
    const Segments& in = launch.operands[in_];
    multiply_all(blocks_, threads_, in, [&](int64_t segment) {
      const MatrixView own = view_of(other_).at(launch.item(segment) * other_.shape()[1]);
      return ItemProduct{{view_of(in, segment, own.dtype), backward_ ? own.transposed() : own,
                          in.rows(segment), depth_, columns_},
                         view_of(launch.operands[out_], segment, own.dtype)};
    });
  }

 private:
  bool backward_;
  size_t in_;
  size_t out_;
  Tensor other_;
  int64_t depth_;
  int64_t columns_;
  Threads threads_;
  BlockProduct<A> blocks_;
};

/// out = x' right: a sum over each item's rows.
template <class A>
class SumOfOuterProducts final : public Kernel {
 public:
  SumOfOuterProducts(const KernelSetup& setup, const char* right, const char* out)
      : x_(setup.ragged("x")),
        right_(setup.ragged(right)),
        out_(setup.dense(out)),
        threads_(setup.threads),
        blocks_(setup, out_.shape()[1], setup.problem.lengths.longest(), out_.shape()[2]) {}

  void launch(const Launch& launch) override {
    const Segments& x = launch.operands[x_];
    const int64_t rows = out_.shape()[1];
    const int64_t parts = threads_.count;
    // A small result has too few tiles to share. If its item is much of the launch, and long enough
    // to pay for adding up the threads' parts, they share its rows.
    const auto is_deep = [&](int64_t segment) {
      return parts > 1 && rows < 2 * kBlockRows * parts && x.rows(segment) > 16 * parts * parts &&
             x.rows(segment) * 4 * parts > x.total_rows();
    };
    multiply_all(blocks_, threads_, {.count = x.count, .uniform_rows = rows}, [&](int64_t segment) {
      ItemProduct product = product_of(launch, segment);
      if (is_deep(segment)) product.factors.depth = product.factors.columns = 0;
      return product;
    });
    for (int64_t segment = 0; segment < x.count; ++segment) {
      if (is_deep(segment)) share_depth(product_of(launch, segment));
    }
  }

 private:
  ItemProduct product_of(const Launch& launch, int64_t segment) const {
    const Segments& x = launch.operands[x_];
    const Dims& shape = out_.shape();
    return {{view_of(x, segment, out_.dtype()).transposed(),
             view_of(launch.operands[right_], segment, out_.dtype()), shape[1], x.rows(segment),
             shape[2], x.mask_of(segment)},
            view_of(out_).at(launch.item(segment) * shape[1])};
  }

  void share_depth(const ItemProduct& product) const {
    const Factors& all = product.factors;
    const int parts =
        parts_for(threads_, static_cast<double>(all.rows) * product_ns(all.depth, all.columns));
    const Sheets<A>& sums = blocks_.result();
    for (int64_t row = 0; row < all.rows; row += BlockProduct<A>::kRows) {
      for (int64_t column = 0; column < all.columns; column += BlockProduct<A>::kColumns) {
        const int64_t rows = std::min(BlockProduct<A>::kRows, all.rows - row);
        const int64_t columns = std::min(BlockProduct<A>::kColumns, all.columns - column);
        for_each_part(threads_, parts, [&](int part) {
          const int64_t first = all.depth * part / parts;
          blocks_.multiply_into_result(part, {all.left.at(row, first), all.right.at(first, column),
                                              rows, all.depth * (part + 1) / parts - first, columns,
                                              all.mask != nullptr ? all.mask + first : nullptr});
        });
        sums.add_into_first(parts, 0, rows, columns);
        store_block(sums.row(0), sums.step(), rows, columns, product.out.at(row, column));
      }
    }
  }

  size_t x_;
  size_t right_;
  Tensor out_;
  Threads threads_;
  BlockProduct<A> blocks_;
};

/// y = x other'.
template <class A>
class AllDotProducts final : public Kernel {
 public:
  explicit AllDotProducts(const KernelSetup& setup)
      : x_(setup.ragged("x")),
        other_(setup.ragged("other")),
        y_(setup.ragged("y")),
        dtype_(setup.problem.dtype()),
        depth_(setup.problem.input("x").shape[0]),
        threads_(setup.threads),
        blocks_(setup, setup.problem.lengths.longest(), depth_,
                setup.problem.largest_extent().width) {}

  void launch(const Launch& launch) override {
    const Segments& x = launch.operands[x_];
    const Segments& other = launch.operands[other_];
    const Segments& y = launch.operands[y_];
    multiply_all(blocks_, threads_, x, [&](int64_t segment) {
      const int64_t columns = other.rows(segment);
      return ItemProduct{{view_of(x, segment, dtype_), view_of(other, segment, dtype_).transposed(),
                          x.rows(segment), depth_, columns},
                         {y.data<std::byte>(segment), dtype_, columns}};
    });
  }

 private:
  size_t x_;
  size_t other_;
  size_t y_;
  DType dtype_;
  int64_t depth_;
  Threads threads_;
  BlockProduct<A> blocks_;
};

}  // namespace

KernelPtr bmm(const KernelSetup& setup) { return make_for_dtype<TimesOwnMatrix>(setup, false); }

KernelPtr bmm_backward(const KernelSetup& setup) {
  return fused(make_for_dtype<TimesOwnMatrix>(setup, true),
               make_for_dtype<SumOfOuterProducts>(setup, "grad_y", "grad_other"));
}

KernelPtr bmm_tn(const KernelSetup& setup) {
  return make_for_dtype<SumOfOuterProducts>(setup, "other", "y");
}

KernelPtr bmm_nt(const KernelSetup& setup) { return make_for_dtype<AllDotProducts>(setup); }

OpKernels bmm_kernels() { return {{"bmm"}, bmm, bmm_backward}; }
OpKernels bmm_tn_kernels() { return {{"bmm_tn"}, bmm_tn}; }
OpKernels bmm_nt_kernels() { return {{"bmm_nt"}, bmm_nt}; }

}  // namespace jagbench::cpu
