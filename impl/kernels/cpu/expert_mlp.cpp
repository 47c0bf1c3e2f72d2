#include "impl/kernels/cpu/bf16_pairs.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/matrix_view.h"
#include "impl/kernels/cpu/stages.h"
#include "impl/kernels/cpu/tiles.h"

namespace jagbench::cpu {
namespace {

/// Some of one expert's rows, which are tokens, transposed: a token is a column. The columns are
/// cut into even panels of whole vectors. A matrix of them is stored panel after panel.
struct TokenPanels {
  int64_t tokens;
  int64_t lanes;
  int64_t most_columns;

  int64_t columns() const { return round_up(tokens, lanes); }

  /// Calls `visit(first column, columns, those that hold a token)` for each panel.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const int64_t vectors = ceil_div(tokens, lanes);
    const int64_t panels = ceil_div(vectors * lanes, most_columns);
    for (int64_t panel = 0; panel < panels; ++panel) {
      const int64_t first = vectors * panel / panels * lanes;
      const int64_t end = vectors * (panel + 1) / panels * lanes;
      visit(first, end - first, std::min(end, tokens) - first);
    }
  }
};

struct WeightBlock {
  MatrixView view;
  int64_t rows;
  int64_t depth;
};

/// An expert's weights meet only its own few tokens, so packing them would cost as much as a good
/// part of the products. Here they are the left operand, which is read where it lies, and the
/// tokens are transposed instead. Each product's result is then already the next one's right
/// operand.
template <class A>
class ExpertMlpKernel final : public Kernel {
 public:
  explicit ExpertMlpKernel(const KernelSetup& setup)
      : x_(setup.ragged("x")),
        y_(setup.ragged("y")),
        gate_weight_(setup.dense("gate_weight")),
        up_weight_(setup.dense("up_weight")),
        down_weight_(setup.dense("down_weight")),
        dtype_(setup.problem.dtype()),
        hidden_(gate_weight_.shape()[1]),
        width_(gate_weight_.shape()[2]),
        threads_(setup.threads),
        gemm_(gemm_routines().of<A>()),
        // A weight is read where it lies, so its rows must be whole pairs.
        pairs_(width_ % 2 == 0 && hidden_ % 2 == 0 ? pair_multiplier(dtype_) : nullptr),
        apply_gate_(gate_routines().of<A>()),
        most_tokens_(
            std::min(tokens_in_l2(), round_up(setup.problem.lengths.longest(), gemm_.lanes))),
        inputs_(setup.allocator, threads_.count, checked_product(width_, most_tokens_)),
        outputs_(setup.allocator, threads_.count, checked_product(width_, most_tokens_)),
        gates_(setup.allocator, threads_.count, std::min(hidden_, kHiddenRows) * most_tokens_),
        ups_(setup.allocator, threads_.count, std::min(hidden_, kHiddenRows) * most_tokens_),
        widened_(setup.allocator, dtype_ != kDTypeOf<A> && pairs_ == nullptr ? threads_.count : 0,
                 kBlockRows, kDepth) {}

  void launch(const Launch& launch) override {
    const Segments& x = launch.operands[x_];
    if (x.total_rows() >= 4 * most_tokens_ * threads_.count) {
      const Tiles tiles(x, {gemm_.lanes, most_tokens_, 1}, threads_,
                        [&](int64_t /*segment*/) { return token_ns(); });
      return tiles.run([&](int part, const Piece& tile, int64_t /*first*/, int64_t /*end*/) {
        compute(launch, part, tile, 0, hidden_);
        store(launch, part, tile, 0, width_);
      });
    }
    for (int64_t segment = 0; segment < x.count; ++segment) {
      const int64_t rows = x.rows(segment);
      const int64_t step = even_block(rows, most_tokens_, gemm_.lanes);
      for (int64_t row = 0; row < rows; row += step)
        do_together(launch, {segment, row, std::min(row + step, rows), false});
    }
  }

 private:
  static constexpr int64_t kDepth = 256;
  /// The hidden units that are computed at a time, and then added into the output.
  static constexpr int64_t kHiddenRows = 5 * kBlockRows;

  /// Panels of tokens. Those of pairs start where those of elements would.
  struct Right {
    const A* panels;
    bool has_subnormal = false;
  };

  /// As many as leave a tile's input and output in L2. The weights are read once for each tile.
  int64_t tokens_in_l2() const {
    constexpr int64_t kBytes = int64_t{1} << 20;
    constexpr int64_t kStep = 64;
    return std::clamp<int64_t>(kBytes / (2 * width_ * int64_t{sizeof(A)}) / kStep, 1, 3) * kStep;
  }

  double token_ns() const {
    return 3 * kMultiplyAddNs * static_cast<double>(width_ * (hidden_ + 8));
  }
  TokenPanels panels_of(const Piece& tile) const {
    return {tile.size(), gemm_.lanes, gemm_.panel_columns};
  }

  /// For too few tokens to share: each thread takes some of the hidden units.
  void do_together(const Launch& launch, const Piece& tile) const {
    const TokenPanels panels = panels_of(tile);
    const int parts = parts_for(threads_, token_ns() * static_cast<double>(panels.columns()));
    for_each_part(threads_, parts, [&](int part) {
      const auto edge = [&](int64_t at) {
        return std::min(round_up(hidden_ * at / parts, 2), hidden_);
      };
      compute(launch, part, tile, edge(part), edge(part + 1));
    });
    for_each_part(threads_, parts, [&](int part) {
      const int64_t first = width_ * part / parts;
      const int64_t end = width_ * (part + 1) / parts;
      panels.for_each([&](int64_t column, int64_t columns, int64_t /*tokens*/) {
        const int64_t at = column * width_ + first * columns;
        A* sums = outputs_[0] + at;
        for (int other = 1; other < parts; ++other)
          std::transform(sums, sums + (end - first) * columns, outputs_[other] + at, sums,
                         std::plus());
      });
      store(launch, 0, tile, first, end);
    });
  }

  /// Leaves what hidden units [first, end) add to the tile's y in the thread's `outputs_`.
  void compute(const Launch& launch, int part, const Piece& tile, int64_t first,
               int64_t end) const {
    const TokenPanels panels = panels_of(tile);
    const MatrixView x = view_of(launch.operands[x_], tile.segment, dtype_).at(tile.begin);
    Right input{inputs_[part]};
    panels.for_each([&](int64_t column, int64_t columns, int64_t tokens) {
      input.has_subnormal |= load_panel(x.at(column).transposed(), width_, tokens,
                                        inputs_[part] + column * width_, columns);
    });
    const int64_t expert = launch.item(tile.segment);
    const int64_t step = even_block(end - first, kHiddenRows, kTileRows);
    const auto rows_of = [&](const Tensor& weight, int64_t unit) {
      return WeightBlock{view_of(weight).at(expert * hidden_ + unit), std::min(step, end - unit),
                         width_};
    };
    int64_t unit = first;
    do {
      const WeightBlock gate = rows_of(gate_weight_, unit);
      const WeightBlock up = rows_of(up_weight_, unit);
      const WeightBlock down{view_of(down_weight_).at(expert * width_, unit), width_, gate.rows};
      multiply(part, panels, gate, input, gates_[part], false, up);
      multiply(part, panels, up, input, ups_[part], false, down);
      apply_gate_(gates_[part], ups_[part], gate.rows * panels.columns());
      multiply(part, panels, down, hidden_units(part, panels, gate.rows), outputs_[part],
               unit > first, rows_of(gate_weight_, unit + gate.rows));
      unit += step;
    } while (unit < end);
  }

  /// Returns whether it holds pairs, and a subnormal number among them.
  bool load_panel(const MatrixView& from, int64_t depth, int64_t tokens, A* to,
                  int64_t columns) const {
    if constexpr (std::is_same_v<A, float>) {
      if (pairs_ != nullptr) return pack_pairs(from, depth, tokens, to, columns);
    }
    if (load_transposed(from, depth, tokens, to, columns)) return false;
    if (tokens < columns) std::fill_n(to, depth * columns, 0);
    load_block(from, depth, tokens, to, columns);
    return false;
  }

  /// The thread's `gates_`, as the right operand of the last product.
  Right hidden_units(int part, const TokenPanels& panels, int64_t units) const {
    if (pairs_ == nullptr) return {gates_[part]};
    Right paired{ups_[part]};
    panels.for_each([&](int64_t column, int64_t columns, int64_t /*tokens*/) {
      paired.has_subnormal |= load_panel(view_of(gates_[part] + column * units, columns), units,
                                         columns, ups_[part] + column * units, columns);
    });
    return paired;
  }

  /// out = weight right. Each block of the weight fetches the next, and the last fetches `after`.
  void multiply(int part, const TokenPanels& panels, const WeightBlock& weight, const Right& right,
                A* out, bool accumulate, const WeightBlock& after) const {
    const auto block_at = [](const WeightBlock& whole, int64_t row, int64_t k) {
      return WeightBlock{whole.view.at(row, k), std::min(kBlockRows, whole.rows - row),
                         std::min(kDepth, whole.depth - k)};
    };
    for (int64_t row = 0; row < weight.rows; row += kBlockRows) {
      int64_t k = 0;
      do {
        const WeightBlock left = block_at(weight, row, k);
        const WeightBlock next = k + kDepth < weight.depth ? block_at(weight, row, k + kDepth)
                                 : row + kBlockRows < weight.rows
                                     ? block_at(weight, row + kBlockRows, 0)
                                     : block_at(after, 0, 0);
        FetchQueue upcoming;
        next.view.queue(next.rows, next.depth, upcoming);
        with_left(part, left, right.has_subnormal, [&](int64_t together, const auto& multiply_by) {
          panels.for_each([&](int64_t column, int64_t columns, int64_t /*tokens*/) {
            multiply_by(
                Product<A>{.right = right.panels + column * weight.depth + k / together * columns,
                           .right_step = columns,
                           .depth = left.depth / together,
                           .columns = columns,
                           .accumulate = accumulate || k > 0,
                           .upcoming = &upcoming},
                out + column * weight.rows + row * columns);
          });
        });
        k += kDepth;
      } while (k < weight.depth);
    }
  }

  /// Calls `visit(elements to a step of the depth, multiply_by)`, where `multiply_by(product, out)`
  /// multiplies the block, and gives rows as wide as the product.
  template <class Visit>
  void with_left(int part, WeightBlock left, bool right_has_subnormal, const Visit& visit) const {
    if constexpr (std::is_same_v<A, float>) {
      if (pairs_ != nullptr) {
        const float* rows[kBlockRows];
        for (int64_t i = 0; i < left.rows; ++i) rows[i] = left.view.at(i).elements<float>();
        const PairedRows paired(pairs_, rows, left.rows, left.depth / 2, right_has_subnormal);
        return visit(2, [&](const Product<A>& product, A* out) {
          float* to[kBlockRows];
          for (int64_t i = 0; i < left.rows; ++i) to[i] = out + i * product.columns;
          paired.multiply(product, to);
        });
      }
    }
    if (dtype_ != kDTypeOf<A>)
      left.view = view_of(widened_.load(part, left.view, left.rows, left.depth), widened_.step());
    visit(1, [&](const Product<A>& product, A* out) {
      gemm_.multiply(left.view.elements<A>(), left.view.row_step, left.rows, product, out,
                     product.columns);
    });
  }

  /// Columns [first, end) of the tile's y.
  void store(const Launch& launch, int part, const Piece& tile, int64_t first, int64_t end) const {
    const MatrixView y = view_of(launch.operands[y_], tile.segment, dtype_).at(tile.begin, first);
    panels_of(tile).for_each([&](int64_t column, int64_t columns, int64_t tokens) {
      store_block(outputs_[part] + column * width_ + first * columns, columns, end - first, tokens,
                  y.at(column).transposed());
    });
  }

  size_t x_;
  size_t y_;
  Tensor gate_weight_;
  Tensor up_weight_;
  Tensor down_weight_;
  DType dtype_;
  int64_t hidden_;
  int64_t width_;
  Threads threads_;
  Gemm<A> gemm_;
  MultiplyPairs pairs_;
  Gate<A> apply_gate_;
  int64_t most_tokens_;
  Scratch<A> inputs_;
  Scratch<A> outputs_;
  Scratch<A> gates_;
  Scratch<A> ups_;
  Sheets<A> widened_;
};

}  // namespace

KernelPtr expert_mlp(const KernelSetup& setup) { return make_for_dtype<ExpertMlpKernel>(setup); }

OpKernels expert_mlp_kernels() { return {{"expert_mlp"}, expert_mlp}; }

}  // namespace jagbench::cpu
