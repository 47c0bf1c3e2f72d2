#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/strided_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/linear.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/rows_times_weight-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// grad_weight = grad_y' x and grad_bias, summed over all the rows of all launches.
template <class A>
class WeightGradient final : public Kernel {
 public:
  explicit WeightGradient(const KernelSetup& setup)
      : outputs_(setup.problem.input("weight").shape[0]),
        inputs_(setup.problem.input("weight").shape[1]),
        panel_count_(ceil_div(inputs_, kWidth)),
        threads_(setup.threads),
        copies_(checked_product(outputs_, inputs_) <= kLargestCopied ? threads_.count : 1),
        ports_(setup, {"x", "grad_y"}, Needs::rows, kDepth),
        grad_weight_(setup, "grad_weight", outputs_ * inputs_),
        grad_bias_(setup, "grad_bias", outputs_),
        sums_(setup.allocator, copies_, outputs_ * inputs_),
        panels_(setup.allocator, threads_.count, panel_count_ * kDepth * kWidth),
        columns_(setup.allocator, threads_.count, outputs_ * kDepth),
        bias_sums_(setup.allocator, threads_.count, outputs_) {}

  void begin() override {
    for (int copy = 0; copy < copies_; ++copy) std::fill_n(sums_[copy], outputs_ * inputs_, 0);
    // The last panel's spare lanes are multiplied and dropped; stale bits there could be slow
    // subnormals.
    for (int part = 0; inputs_ % kWidth != 0 && part < threads_.count; ++part)
      std::fill_n(panels_[part] + (panel_count_ - 1) * kDepth * kWidth, kDepth * kWidth, 0);
    grad_bias_.clear();
  }

  void launch(const Launch& launch) override {
    ports_.bind(launch);
    const int64_t rows = ports_.segments().total_rows();
    const double row_ns =
        kMultiplyAddNs * static_cast<double>(outputs_ * (panel_count_ + 1) * kWidth);
    const int parts = parts_for(threads_, static_cast<double>(rows) * row_ns);
    // Threads share the rows, each with its own sums, unless there are too few rows or the sums are
    // too large to copy. Then they share the weight's rows.
    const bool by_rows =
        copies_ >= parts && (rows >= kDepth * parts || outputs_ < 4 * kTileRows * parts);
    for_each_part(threads_, parts, [&](int part) HWY_ATTR {
      const auto share = [&](int64_t all, bool shared, int edge) {
        return shared ? all * (part + edge) / parts : all * edge;
      };
      const int64_t end = share(rows, by_rows, 1);
      for (int64_t row = share(rows, by_rows, 0); row < end; row += kDepth) {
        add_block(part, row, std::min(kDepth, end - row),
                  {share(outputs_, !by_rows, 0), share(outputs_, !by_rows, 1),
                   sums_[by_rows ? part : 0]});
      }
    });
  }

  void finish() override {
    for (int copy = 1; copy < copies_; ++copy) {
      map_arrays(
          outputs_ * inputs_, sums_[0], [](Vec<A> a, Vec<A> b) HWY_ATTR { return hn::Add(a, b); },
          sums_[0], sums_[copy]);
    }
    grad_weight_.write(0, sums_[0]);
    grad_bias_.write();
  }

 private:
  enum : size_t { kX, kGradY };
  static constexpr int64_t kWidth = kPanelColumns<A>;
  /// Rows that are multiplied at a time: the depth of this GEMM's panels.
  static constexpr int64_t kDepth = 128;
  static constexpr int64_t kLargestCopied = int64_t{1} << 18;

  /// The weight's rows [first, end), and the sums that they are added to.
  struct Share {
    int64_t first;
    int64_t end;
    A* sums;
  };

  /// Packs x as panels and grad_y as columns. Masked rows become zeros in both, since 0 times the
  /// NaN in either would spoil every sum.
  void pack(int part, const Piece& run, int64_t place, const Share& share) const {
    const A* x = ports_.read(kX, part, run);
    const A* grad_y = ports_.read(kGradY, part, run);
    const uint8_t* mask = ports_.segments().mask_of(run.segment, run.begin);
    A* columns = columns_[part];
    for (int64_t r = 0; r < run.size(); ++r) {
      const bool real = mask == nullptr || mask[r] != 0;
      const auto keep = hn::FirstN(Tag<A>{}, real ? kLanes<A> : 0);
      A* panel_row = panels_[part] + (place + r) * kWidth;
      for_each_vector<A>(inputs_, [&](int64_t k, auto span) HWY_ATTR {
        store(hn::IfThenElseZero(keep, load(x + r * inputs_ + k, span)),
              panel_row + k / kWidth * kDepth * kWidth + k % kWidth);
      });
    }
    transpose_block(kDTypeOf<A>, run.size(), share.end - share.first, grad_y + share.first,
                    outputs_, columns + share.first * kDepth + place, kDepth);
    for (int64_t r = 0; mask != nullptr && r < run.size(); ++r) {
      if (mask[r] != 0) continue;
      for (int64_t n = share.first; n < share.end; ++n) columns[n * kDepth + place + r] = 0;
    }
  }

  void add_block(int part, int64_t first_row, int64_t depth, const Share& share) const {
    for_each_run_of_rows(ports_.segments(), first_row, depth,
                         [&](const Piece& run, int64_t place)
                             HWY_ATTR { pack(part, run, place, share); });
    A* bias_sums = bias_sums_[part];
    std::fill_n(bias_sums, outputs_, 0);
    for (int64_t first = share.first; first < share.end; first += kBlockRows) {
      const int64_t count = std::min(kBlockRows, share.end - first);
      const A* in[kBlockRows];
      A* out[kBlockRows];
      for (int64_t i = 0; i < count; ++i) {
        in[i] = columns_[part] + (first + i) * kDepth;
        out[i] = share.sums + (first + i) * inputs_;
        Vec<A> sum = splat<A>(0);
        for_each_vector<A>(depth, [&](int64_t r, auto span)
                                      HWY_ATTR { sum = hn::Add(sum, load(in[i] + r, span)); });
        bias_sums[first + i] = sum_of_lanes(sum);
      }
      for (int64_t p = 0; p < panel_count_; ++p) {
        multiply_rows<A>(in, count,
                         {panels_[part] + p * kDepth * kWidth, depth, p * kWidth,
                          std::min(kWidth, inputs_ - p * kWidth), nullptr},
                         out);
      }
    }
    grad_bias_.add(part, bias_sums);
  }

  int64_t outputs_;
  int64_t inputs_;
  int64_t panel_count_;
  Threads threads_;
  int copies_;
  Ports<A> ports_;
  DenseRows<A> grad_weight_;
  BatchTotal grad_bias_;
  Scratch<A> sums_;
  Scratch<A> panels_;
  Scratch<A> columns_;
  Scratch<A> bias_sums_;
};

template <class A>
class LinearBackwardKernel final : public Kernel {
 public:
  explicit LinearBackwardKernel(const KernelSetup& setup) : rows_(setup, true), weight_(setup) {}

  void begin() override {
    rows_.begin();
    weight_.begin();
  }
  void launch(const Launch& launch) override {
    rows_.launch(launch);
    weight_.launch(launch);
  }
  void finish() override { weight_.finish(); }

 private:
  RowsTimesWeight<A> rows_;
  WeightGradient<A> weight_;
};

KernelPtr make_linear(const KernelSetup& setup) {
  return make_for_dtype<RowsTimesWeight>(setup, false);
}

KernelPtr make_linear_backward(const KernelSetup& setup) {
  return make_for_dtype<LinearBackwardKernel>(setup);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_linear);

KernelPtr linear(const KernelSetup& setup) { return HWY_DYNAMIC_DISPATCH(make_linear)(setup); }

HWY_EXPORT(make_linear_backward);

KernelPtr linear_backward(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_linear_backward)(setup);
}

}  // namespace jagbench::cpu
#endif
