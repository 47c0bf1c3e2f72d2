// Compiled once for each instruction set, hence the toggling guard.
#if defined(JAGBENCH_ROWS_TIMES_WEIGHT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGBENCH_ROWS_TIMES_WEIGHT_INL_H
#undef JAGBENCH_ROWS_TIMES_WEIGHT_INL_H
#else
#define JAGBENCH_ROWS_TIMES_WEIGHT_INL_H
#endif

#include <atomic>

#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/gemm-inl.h"
#include "impl/kernels/cpu/ports.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {

constexpr double kMultiplyAddNs = 0.025;
/// Rows that stay in L2 while every panel passes over them.
constexpr int64_t kBlockRows = 8 * kTileRows;

/// Calls `visit(chunk, place)` for the runs of rows [first, first + count), numbered through all
/// segments, that lie in one segment each. `place` counts the rows before the run.
template <class Visit>
HWY_INLINE void for_each_run_of_rows(const Segments& segments, int64_t first, int64_t count,
                                     const Visit& visit) {
  int64_t segment = segments.segment_of_row(first);
  int64_t row = first - segments.rows_before(segment);
  for (int64_t place = 0; place < count; ++segment, row = 0) {
    const int64_t rows = std::min(segments.rows(segment) - row, count - place);
    if (rows > 0) visit(Piece{segment, row, row + rows, false}, place);
    place += rows;
  }
}

/// One GEMM over all of a launch's rows, whichever items they belong to: y = x weight' + bias, or
/// for the backward pass grad_x = grad_y weight.
template <class A>
class RowsTimesWeight final : public Kernel {
 public:
  RowsTimesWeight(const KernelSetup& setup, bool backward)
      : backward_(backward),
        columns_(setup.problem.input("weight").shape[backward ? 1 : 0]),
        depth_(setup.problem.input("weight").shape[backward ? 0 : 1]),
        panel_count_(ceil_div(columns_, kWidth)),
        threads_(setup.threads),
        ports_(setup, backward ? std::vector{"grad_y", "grad_x"} : std::vector{"x", "y"},
               Needs::rows, kBlockRows),
        weight_(setup, "weight", backward ? columns_ : depth_),
        bias_(setup, backward ? "" : "bias", columns_),
        panels_(setup.allocator, panel_count_, checked_product(depth_, kWidth)),
        wide_bias_(setup.allocator, 1, panel_count_ * kWidth),
        weight_rows_(setup.allocator, threads_.count, backward ? columns_ : depth_) {}

  /// Packs on every call, as the weights may have changed since the last.
  void begin() override {
    bias_.copy_to(0, wide_bias_[0]);
    if (columns_ % kWidth != 0) std::fill_n(panels_[panel_count_ - 1], depth_ * kWidth, 0);
    const int parts = parts_for(threads_, 0.3 * static_cast<double>(columns_ * depth_));
    for_each_part(threads_, parts, [&](int part) HWY_ATTR {
      backward_ ? pack_rows(part, parts) : pack_columns(part, parts);
    });
  }

  void launch(const Launch& launch) override {
    ports_.bind(launch);
    const int64_t rows = ports_.segments().total_rows();
    const double row_ns =
        kMultiplyAddNs * static_cast<double>((depth_ + 1) * panel_count_ * kWidth);
    const int parts = parts_for(threads_, static_cast<double>(rows) * row_ns);
    if (rows < 4 * kBlockRows * parts && panel_count_ >= 4 * int64_t{parts} &&
        ports_.in_place(kOut)) {
      // Too few rows to share evenly: each thread takes some of the columns.
      return for_each_part(threads_, parts, [&](int part) HWY_ATTR {
        for (int64_t row = 0; row < rows; row += kBlockRows) {
          multiply_block(part, row, std::min(kBlockRows, rows - row), panel_count_ * part / parts,
                         panel_count_ * (part + 1) / parts);
        }
      });
    }
    // Blocks are taken as threads come free, so that a core that is slowed does not hold up the
    // rest.
    const int64_t block = std::min(kBlockRows, round_up(ceil_div(rows, parts), kTileRows));
    const int64_t stretch = block * std::max<int64_t>(1, rows / (kBlockRows * 64 * parts));
    std::atomic<int64_t> next_row = 0;
    for_each_part(threads_, parts, [&](int part) HWY_ATTR {
      for (int64_t first = 0; (first = next_row.fetch_add(stretch)) < rows;) {
        for (int64_t row = first; row < std::min(first + stretch, rows); row += block) {
          multiply_block(part, row, std::min(block, rows - row), 0, panel_count_);
        }
      }
    });
  }

 private:
  enum : size_t { kIn, kOut };
  static constexpr int64_t kWidth = kPanelColumns<A>;

  /// Each row of the weight becomes a column of a panel.
  void pack_columns(int part, int parts) const {
    const int64_t end = std::min(columns_, panel_count_ * (part + 1) / parts * kWidth);
    for (int64_t column = panel_count_ * part / parts * kWidth; column < end; ++column) {
      const A* from = weight_.read(column, weight_rows_[part]);
      A* to = panels_[column / kWidth] + column % kWidth;
      for (int64_t k = 0, depth = depth_; k < depth; ++k) to[k * kWidth] = from[k];
    }
  }

  /// Each row of the weight is cut among the panels.
  void pack_rows(int part, int parts) const {
    for (int64_t k = depth_ * part / parts; k < depth_ * (part + 1) / parts; ++k) {
      const A* from = weight_.read(k, weight_rows_[part]);
      for (int64_t p = 0; p < panel_count_; ++p) {
        map_arrays(
            std::min(kWidth, columns_ - p * kWidth), panels_[p] + k * kWidth,
            [](Vec<A> same) HWY_ATTR { return same; }, from + p * kWidth);
      }
    }
  }

  void multiply_block(int part, int64_t first_row, int64_t count, int64_t first_panel,
                      int64_t end_panel) const {
    const A* in[kBlockRows];
    A* out[kBlockRows];
    for_each_run_of_rows(ports_.segments(), first_row, count,
                         [&](const Piece& run, int64_t place) HWY_ATTR {
                           const A* from = ports_.read(kIn, part, run, place);
                           A* to = ports_.target(kOut, part, run, place);
                           for (int64_t i = 0; i < run.size(); ++i) {
                             in[place + i] = from + i * depth_;
                             out[place + i] = to + i * columns_;
                           }
                         });
    for (int64_t p = first_panel; p < end_panel; ++p) {
      const int64_t column = p * kWidth;
      multiply_rows<A>(
          in, count,
          {panels_[p], depth_, column, std::min(kWidth, columns_ - column), wide_bias_[0] + column},
          out);
    }
    if (ports_.in_place(kOut)) return;
    for_each_run_of_rows(ports_.segments(), first_row, count,
                         [&](const Piece& run, int64_t place)
                             HWY_ATTR { ports_.commit(kOut, part, run, out[place]); });
  }

  bool backward_;
  int64_t columns_;
  int64_t depth_;
  int64_t panel_count_;
  Threads threads_;
  Ports<A> ports_;
  DenseRows<A> weight_;
  DenseRows<A> bias_;
  Scratch<A> panels_;
  Scratch<A> wide_bias_;
  Scratch<A> weight_rows_;
};

}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
