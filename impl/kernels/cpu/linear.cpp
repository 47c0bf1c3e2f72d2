#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/packed_weight.h"
#include "impl/kernels/cpu/row_io.h"
#include "impl/kernels/cpu/tiles.h"

namespace jagbench::cpu {
namespace {

/// Backward, it takes grad_y to grad_x.
template <class A>
PackedWeight<A> weight_of_pass(const KernelSetup& setup, bool backward) {
  if (!backward) return PackedWeight<A>::of_layer(setup, "weight", "bias");
  const Tensor weight = setup.dense("weight");
  return {setup, "weight", view_of(weight), {}, weight.shape()[0], weight.shape()[1]};
}

/// One GEMM over all of a launch's rows, whichever items they belong to: y = x weight' + bias, or
/// for the backward pass grad_x = grad_y weight. It reads rows of `Element`: A, or the bits of
/// bf16.
template <class A, class Element>
class RowsTimesLayer final : public Kernel {
 public:
  RowsTimesLayer(const KernelSetup& setup, bool backward)
      : threads_(setup.threads),
        fetches_(!stays_in_l2(setup)),
        io_(setup, backward ? std::vector{"grad_y", "grad_x"} : std::vector{"x", "y"}, Needs::rows,
            kBlockRows),
        weight_(weight_of_pass<A>(setup, backward)) {}

  void begin() override { weight_.pack(threads_); }

  void launch(const Launch& launch) override {
    io_.bind(launch);
    const int64_t rows = io_.segments().total_rows();
    if (rows == 0) return;
    const int64_t panels = weight_.panel_count();
    const int parts = parts_for(threads_, static_cast<double>(rows) * weight_.row_ns());
    if (rows < 4 * kBlockRows * parts && panels >= 4 * int64_t{parts} && io_.in_place(kOut)) {
      // Too few rows to share evenly: each thread takes some of the columns.
      return for_each_part(threads_, parts, [&](int part) {
        for (int64_t row = 0; row < rows; row += kBlockRows) {
          multiply_block(part, row, std::min(kBlockRows, rows - row), panels * part / parts,
                         panels * (part + 1) / parts);
        }
      });
    }
    const int64_t block = std::min(kBlockRows, round_up(ceil_div(rows, parts), kTileRows));
    const int64_t stretch = block * std::max<int64_t>(1, rows / (kBlockRows * 16 * parts));
    for_each_task(threads_, parts, ceil_div(rows, stretch), [&](int part, int64_t task) {
      const int64_t end = std::min((task + 1) * stretch, rows);
      for (int64_t row = task * stretch; row < end; row += block) {
        multiply_block(part, row, std::min(block, end - row), 0, panels,
                       std::min(block, (parts == 1 ? rows : end) - row - block));
      }
    });
  }

 private:
  enum : size_t { kIn, kOut };
  static constexpr bool kWidens = std::is_same_v<Element, A>;

  const Element* rows_of(int part, const Piece& run, int64_t place) const {
    if constexpr (kWidens) {
      return io_.read(kIn, part, run, place);
    } else {
      return io_.segments(kIn).template data<Element>(run.segment, run.begin);
    }
  }

  /// This thread takes `ahead` more rows next.
  void multiply_block(int part, int64_t first_row, int64_t count, int64_t first_panel,
                      int64_t end_panel, int64_t ahead = 0) const {
    const int64_t depth = io_.unit_width(kIn);
    const int64_t columns = io_.unit_width(kOut);
    const Element* in[kBlockRows];
    A* out[kBlockRows];
    Piece last{};
    for_each_run_of_rows(io_.segments(), first_row, count, [&](const Piece& run, int64_t place) {
      last = run;
      const Element* from = rows_of(part, run, place);
      A* to = io_.target(kOut, part, run, place);
      for (int64_t i = 0; i < run.size(); ++i) {
        in[place + i] = from + i * depth;
        out[place + i] = to + i * columns;
      }
    });
    // The next block is likely to follow this one in memory.
    FetchQueue upcoming;
    const auto add_after = [&](size_t port) {
      const Segments& rows = io_.segments(port);
      if (rows.views != nullptr) return;
      upcoming.add(rows.template data<std::byte>(last.segment, last.end), 0, 1,
                   ahead * rows.row_bytes);
    };
    add_after(kIn);
    add_after(kOut);
    weight_.multiply(in, count, out, false, first_panel, end_panel, fetches_ ? &upcoming : nullptr);
    if (io_.in_place(kOut)) return;
    for_each_run_of_rows(io_.segments(), first_row, count, [&](const Piece& run, int64_t place) {
      io_.commit(kOut, part, run, out[place]);
    });
  }

  Threads threads_;
  bool fetches_;
  RowIO<A> io_;
  PackedWeight<A> weight_;
};

template <class A>
using RowsTimesWeight = RowsTimesLayer<A, A>;

/// grad_weight = grad_y' x and grad_bias, summed over all the rows of all launches.
template <class A>
class WeightGradient final : public Kernel {
 public:
  explicit WeightGradient(const KernelSetup& setup)
      : gemm_(gemm_routines().of<A>()),
        outputs_(setup.problem.input("weight").shape[0]),
        inputs_(setup.problem.input("weight").shape[1]),
        dtype_(setup.problem.dtype()),
        x_(setup.ragged("x")),
        grad_y_(setup.ragged("grad_y")),
        threads_(setup.threads),
        copies_(checked_product(outputs_, inputs_) <= kLargestCopied ? threads_.count : 1),
        grad_weight_(setup, "grad_weight", outputs_ * inputs_),
        grad_bias_(setup, "grad_bias", outputs_),
        sums_(setup.allocator, copies_, outputs_ * inputs_),
        rows_(setup.allocator, threads_.count, kDepth, inputs_),
        columns_(setup.allocator, threads_.count, outputs_, kDepth),
        bias_sums_(setup.allocator, threads_.count, outputs_) {}

  void begin() override {
    for (int copy = 0; copy < copies_; ++copy) std::fill_n(sums_[copy], outputs_ * inputs_, 0);
    grad_bias_.clear();
  }

  void launch(const Launch& launch) override {
    const int64_t rows = launch.operands[x_].total_rows();
    const double row_ns =
        kMultiplyAddNs * static_cast<double>(outputs_ * (inputs_ + gemm_.panel_columns));
    const int parts = parts_for(threads_, static_cast<double>(rows) * row_ns);
    // Threads share the rows, each with its own sums, unless there are too few rows or the sums are
    // too large to copy. Then they share the weight's rows.
    const bool by_rows =
        copies_ >= parts && (rows >= kDepth * parts || outputs_ < 4 * kTileRows * parts);
    for_each_part(threads_, parts, [&](int part) {
      const auto share = [&](int64_t all, bool shared, int edge) {
        return shared ? all * (part + edge) / parts : all * edge;
      };
      const int64_t end = share(rows, by_rows, 1);
      for (int64_t row = share(rows, by_rows, 0); row < end; row += kDepth) {
        add_block(launch, part, row, std::min(kDepth, end - row),
                  {share(outputs_, !by_rows, 0), share(outputs_, !by_rows, 1),
                   sums_[by_rows ? part : 0]});
      }
    });
  }

  void finish() override {
    for (int copy = 1; copy < copies_; ++copy)
      std::transform(sums_[0], sums_[0] + outputs_ * inputs_, sums_[copy], sums_[0], std::plus());
    grad_weight_.write(0, sums_[0]);
    grad_bias_.write();
  }

 private:
  /// Rows that are multiplied at a time: the depth of this GEMM.
  static constexpr int64_t kDepth = 128;
  static constexpr int64_t kLargestCopied = int64_t{1} << 18;

  /// The weight's rows [first, end), and the sums that they are added to.
  struct Share {
    int64_t first;
    int64_t end;
    A* sums;
  };

  /// Copies x as rows and grad_y as columns. Masked rows become zeros in both, since 0 times the
  /// NaN in either would spoil every sum.
  void pack(const Launch& launch, int part, const Piece& run, int64_t place,
            const Share& share) const {
    const Segments& x = launch.operands[x_];
    const uint8_t* mask = x.mask_of(run.segment, run.begin);
    rows_.load(part, view_of(x, run.segment, dtype_).at(run.begin), run.size(), inputs_, place,
               mask);
    const MatrixView grad_y = view_of(launch.operands[grad_y_], run.segment, dtype_);
    load_block(grad_y.at(run.begin, share.first).transposed(), share.end - share.first, run.size(),
               columns_.row(part, share.first) + place, columns_.step());
    for (int64_t r = 0; mask != nullptr && r < run.size(); ++r) {
      if (mask[r] != 0) continue;
      for (int64_t n = share.first; n < share.end; ++n) columns_.row(part, n)[place + r] = 0;
    }
  }

  void add_block(const Launch& launch, int part, int64_t first_row, int64_t depth,
                 const Share& share) const {
    for_each_run_of_rows(
        launch.operands[x_], first_row, depth,
        [&](const Piece& run, int64_t place) { pack(launch, part, run, place, share); });
    gemm_.multiply(columns_.row(part, share.first), columns_.step(), share.end - share.first,
                   {rows_.row(part), rows_.step(), depth, inputs_, true},
                   share.sums + share.first * inputs_, inputs_);
    A* bias_sums = bias_sums_[part];
    std::fill_n(bias_sums, outputs_, 0);
    for (int64_t n = share.first; n < share.end; ++n) {
      const A* column = columns_.row(part, n);
      A sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t r = 0; r < depth; ++r) sum += column[r];
      bias_sums[n] = sum;
    }
    grad_bias_.add(part, bias_sums);
  }

  Gemm<A> gemm_;
  int64_t outputs_;
  int64_t inputs_;
  DType dtype_;
  size_t x_;
  size_t grad_y_;
  Threads threads_;
  int copies_;
  DenseRows<A> grad_weight_;
  BatchTotal grad_bias_;
  Scratch<A> sums_;
  Sheets<A> rows_;
  Sheets<A> columns_;
  Scratch<A> bias_sums_;
};

KernelPtr rows_times_weight(const KernelSetup& setup, bool backward) {
  if (pair_multiplier(setup.problem.dtype()) != nullptr && !setup.strided &&
      setup.operand("weight").shape[backward ? 0 : 1] % 2 == 0)
    return std::make_unique<RowsTimesLayer<float, uint16_t>>(setup, backward);
  return make_for_dtype<RowsTimesWeight>(setup, backward);
}

}  // namespace

KernelPtr linear(const KernelSetup& setup) { return rows_times_weight(setup, false); }

KernelPtr linear_backward(const KernelSetup& setup) {
  return fused(rows_times_weight(setup, true), make_for_dtype<WeightGradient>(setup));
}

OpKernels linear_kernels() { return {{"linear"}, linear, linear_backward}; }

}  // namespace jagbench::cpu
