#include <atomic>

#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/parallel.h"
#include "impl/kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/linear.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

constexpr double kMultiplyAddNs = 0.025;
/// Rows that stay in L2 while every panel passes over them.
constexpr int64_t kBlockTiles = 8;
constexpr int64_t kBlockRows = kBlockTiles * kTileRows;

/// One GEMM over all of a launch's rows, whichever items they belong to.
template <class T>
class LinearKernel final : public Kernel {
 public:
  explicit LinearKernel(const KernelSetup& setup)
      : x_(setup.ragged("x")),
        y_(setup.ragged("y")),
        weight_(setup.dense<const T>("weight")),
        bias_(setup.dense<const T>("bias")),
        columns_(setup.problem.input("weight").shape[0]),
        depth_(setup.problem.input("weight").shape[1]),
        panel_count_(ceil_div(columns_, kPanelColumns<T>)),
        threads_(setup.threads),
        panels_(setup.allocator, panel_count_, checked_product(depth_ + 1, kPanelColumns<T>)) {}

  /// Packs on every call, as the weights may have changed since the last.
  void begin() override {
    const int parts = parts_for(threads_, 0.3 * static_cast<double>(columns_ * depth_));
    for_each_part(threads_, parts, [&](int part) HWY_ATTR {
      for (int64_t p = panel_count_ * part / parts; p < panel_count_ * (part + 1) / parts; ++p) {
        const Panel<T> shape = panel(p);
        pack_transposed(weight_ + shape.first_column * depth_, shape.columns, depth_, panels_[p]);
        Acc<T>* bias = panels_[p] + depth_ * kPanelColumns<T>;
        for (int64_t j = 0; j < kPanelColumns<T>; ++j) {
          const bool given = bias_ != nullptr && j < shape.columns;
          bias[j] = given ? static_cast<Acc<T>>(bias_[shape.first_column + j]) : 0;
        }
      }
    });
  }

  void launch(const Launch& launch) override {
    const Segments x = launch.operands[x_].merged();
    const Segments y = launch.operands[y_].merged();
    const int64_t rows = x.total_rows();
    const double row_ns =
        kMultiplyAddNs * static_cast<double>((depth_ + 1) * panel_count_) * kPanelColumns<T>;
    const int parts = parts_for(threads_, static_cast<double>(rows) * row_ns);
    if (rows < 4 * kBlockRows * parts && panel_count_ >= 4 * int64_t{parts}) {
      // Too few rows to share evenly: each thread takes some of the columns.
      for_each_part(threads_, parts, [&](int part) HWY_ATTR {
        for (int64_t row = 0; row < rows; row += kBlockRows) {
          multiply_block(x, y, row, std::min(kBlockRows, rows - row), panel_count_ * part / parts,
                         panel_count_ * (part + 1) / parts);
        }
      });
      return;
    }
    // Blocks are taken as threads come free, so that a core that is slowed does not hold up the
    // rest.
    const int64_t block = std::min(kBlockRows, round_up(ceil_div(rows, parts), kTileRows));
    const int64_t stretch = block * std::max<int64_t>(1, rows / (kBlockRows * 64 * parts));
    std::atomic<int64_t> next_row = 0;
    for_each_part(threads_, parts, [&](int /*part*/) HWY_ATTR {
      for (int64_t first = 0; (first = next_row.fetch_add(stretch)) < rows;) {
        for (int64_t row = first; row < std::min(first + stretch, rows); row += block) {
          multiply_block(x, y, row, std::min(block, rows - row), 0, panel_count_);
        }
      }
    });
  }

 private:
  Panel<T> panel(int64_t index) const {
    const int64_t first_column = index * kPanelColumns<T>;
    return {panels_[index], depth_, first_column,
            std::min(kPanelColumns<T>, columns_ - first_column)};
  }

  /// Rows are numbered through all the segments.
  void multiply_block(const Segments& x, const Segments& y, int64_t first_row, int64_t count,
                      int64_t first_panel, int64_t end_panel) const {
    const T* in[kBlockRows];
    T* out[kBlockRows];
    int64_t segment = x.segment_of_row(first_row);
    int64_t row = first_row - x.rows_before(segment);
    for (int64_t i = 0; i < count; ++i, ++row) {
      for (; row == x.rows(segment); row = 0) ++segment;
      in[i] = x.data<const T>(segment, row);
      out[i] = y.data<T>(segment, row);
    }
    for (int64_t p = first_panel; p < end_panel; ++p) multiply_rows(in, count, panel(p), out);
  }

  size_t x_;
  size_t y_;
  const T* weight_;
  const T* bias_;
  int64_t columns_;
  int64_t depth_;
  int64_t panel_count_;
  Threads threads_;
  Scratch<Acc<T>> panels_;
};

std::unique_ptr<Kernel> make_linear(const KernelSetup& setup) {
  return make_for_dtype<LinearKernel>(setup);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_linear);

std::unique_ptr<Kernel> linear(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_linear)(setup);
}

}  // namespace jagbench::cpu
#endif
