#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/matrix_view.h"
#include "impl/kernels/cpu/row_io.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/causal_conv1d.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

constexpr int kStripVectors = 4;
/// The fewest rows that are done at a time. Each stretch widens its neighbours' rows again.
constexpr int64_t kStretchRows = 32;

/// The weights by lag: row k multiplies the input's row k places away. The bias comes after them.
template <class A>
struct Filter {
  explicit Filter(const KernelSetup& setup)
      : weight(setup.dense("weight")),
        width(weight.shape()[0]),
        all_taps(weight.shape()[1]),
        taps(std::clamp<int64_t>(setup.problem.lengths.longest(), 1, all_taps)),
        stretch(std::max(kStretchRows, taps)),
        rows(setup.allocator, 1, taps + 1, width) {}

  void refresh() const {
    for (int64_t lag = 0; lag < taps; ++lag)
      rows.load(0, view_of(weight).at(0, all_taps - 1 - lag).transposed(), 1, width, lag);
  }

  A* bias() const { return rows.row(0, taps); }
  Cost cost() const { return {.unit_ns = 4 + 0.03 * static_cast<double>(width * (taps + 2))}; }

  Tensor weight;
  int64_t width;
  int64_t all_taps;
  /// Those that can reach a row of some item.
  int64_t taps;
  int64_t stretch;
  Sheets<A> rows;
};

/// Rows [first, end) of a segment as arrays of A: where they lie, or copied.
template <class A>
class NearbyRows {
 public:
  NearbyRows(const KernelSetup& setup, const char* name, const Filter<A>& filter)
      : operand_(setup.ragged(name)),
        dtype_(setup.problem.dtype()),
        width_(filter.width),
        copies_(setup.allocator, setup.strided || dtype_ != kDTypeOf<A> ? setup.threads.count : 0,
                std::min(filter.stretch + filter.taps, setup.problem.lengths.longest()), width_) {}

  struct Rows {
    const A* data;
    int64_t step;
    int64_t first;
    bool in_place;

    const A* operator[](int64_t row) const { return data + (row - first) * step; }
  };

  Rows read(const Launch& launch, int part, int64_t segment, int64_t first, int64_t end) const {
    const MatrixView view = view_of(launch.operands[operand_], segment, dtype_).at(first);
    if (view.has_plain_rows<A>()) return {view.elements<A>(), view.row_step, first, true};
    return {copies_.load(part, view, end - first, width_), copies_.step(), first, false};
  }

 private:
  size_t operand_;
  DType dtype_;
  int64_t width_;
  Sheets<A> copies_;
};

/// The output's row from `taps` rows of the input, which start at `in` and are `step` apart.
template <class A>
HWY_INLINE void filter_row(const Filter<A>& filter, const A* in, int64_t step, int64_t taps, A* out,
                           bool streams, bool fetches) {
  const A* weights = filter.rows.row(0);
  const A* bias = filter.bias();
  const int64_t weight_step = filter.rows.step();
  for_each_strip<A, kStripVectors>(filter.width, [&](int64_t i, auto vectors, auto span) HWY_ATTR {
    constexpr int kVectors = decltype(vectors)::value;
    if (fetches)
      Lookahead(in + i, kStreamingFetchDistance).advance(kVectors * kLanes<A> * int64_t{sizeof(A)});
    Vec<A> sums[kVectors];
    unrolled<kVectors>([&](auto v) HWY_ATTR { sums[v] = load(bias + i + v * kLanes<A>); });
    for (int64_t lag = 0; lag < taps; ++lag) {
      unrolled<kVectors>([&](auto v) HWY_ATTR {
        const int64_t at = i + v * kLanes<A>;
        sums[v] = hn::MulAdd(load(weights + lag * weight_step + at),
                             load(in + lag * step + at, span), sums[v]);
      });
    }
    unrolled<kVectors>(
        [&](auto v) HWY_ATTR { store_or_stream(sums[v], out + i + v * kLanes<A>, span, streams); });
  });
}

/// y from x and the rows before it, or for the backward pass grad_x from grad_y and the rows after
/// it.
template <class A>
class FilterKernel final : public Kernel {
 public:
  FilterKernel(const KernelSetup& setup, bool backward)
      : backward_(backward),
        filter_(setup),
        bias_(setup, "bias", filter_.width),
        in_(setup, backward ? "grad_y" : "x", filter_),
        out_(setup, {backward ? "grad_x" : "y"}, Needs::items) {}

  void begin() override {
    filter_.refresh();
    std::fill_n(filter_.bias(), filter_.rows.step(), 0);
    if (!backward_) bias_.copy_to(0, filter_.bias());
  }

  void launch(const Launch& launch) override {
    out_.bind(launch);
    out_.schedule(filter_.cost()).run([&](int part, const Piece& piece) HWY_ATTR {
      const int64_t real = backward_ ? out_.segments().real_rows(piece.segment) : 0;
      for (int64_t begin = piece.begin; begin < piece.end; begin += filter_.stretch)
        do_stretch(launch, part,
                   {piece.segment, begin, std::min(begin + filter_.stretch, piece.end), false},
                   real);
    });
  }

 private:
  /// Backward, no real row may take in the padding, which starts at `real`.
  void do_stretch(const Launch& launch, int part, const Piece& stretch, int64_t real) const {
    const int64_t all = out_.segments().rows(stretch.segment);
    const int64_t reach = filter_.taps - 1;
    const auto in =
        in_.read(launch, part, stretch.segment,
                 backward_ ? stretch.begin : std::max<int64_t>(stretch.begin - reach, 0),
                 backward_ ? std::min(stretch.end + reach, all) : stretch.end);
    const bool fetches = in.in_place && !out_.needs_ordered_reads();
    const auto filter = [&](const Piece& rows, A* out, bool streams) HWY_ATTR {
      for (int64_t row = rows.begin; row < rows.end; ++row, out += filter_.width) {
        const int64_t near = backward_ ? (row < real ? real : all) - row : row + 1;
        filter_row(filter_, in[row], backward_ ? in.step : -in.step, std::min(filter_.taps, near),
                   out, streams, fetches);
      }
    };
    if (A* out = out_.streamed_lines(0, stretch, filter_.width)) return filter(stretch, out, true);
    out_.for_each_chunk(stretch, [&](const Piece& chunk) HWY_ATTR {
      A* out = out_.target(0, part, chunk);
      filter(chunk, out, false);
      out_.commit(0, part, chunk, out);
    });
  }

  bool backward_;
  Filter<A> filter_;
  DenseRows<A> bias_;
  NearbyRows<A> in_;
  RowIO<A> out_;
};

/// grad_weight and grad_bias. A stretch is summed in A, and then joins its thread's totals in
/// double, so that the error does not grow with the size of the batch.
template <class A>
class FilterGradient final : public Kernel {
 public:
  explicit FilterGradient(const KernelSetup& setup)
      : operand_(setup.ragged("x")),
        threads_(setup.threads),
        filter_(setup),
        x_(setup, "x", filter_),
        grad_y_(setup, "grad_y", filter_),
        grad_weight_(setup, "grad_weight", filter_.all_taps),
        grad_bias_(setup, "grad_bias", filter_.width),
        totals_(setup.allocator, threads_.count, filter_.taps + 1, filter_.width),
        one_filter_(setup.allocator, 1, filter_.all_taps) {}

  void begin() override {
    for (int part = 0; part < threads_.count; ++part)
      std::fill_n(totals_.row(part), (filter_.taps + 1) * totals_.step(), 0);
  }

  void launch(const Launch& launch) override {
    const Segments& rows = launch.operands[operand_];
    Schedule(rows, filter_.cost(), threads_).run([&](int part, const Piece& piece) HWY_ATTR {
      for (int64_t begin = piece.begin; begin < piece.end; begin += filter_.stretch) {
        const Piece stretch{piece.segment, begin, std::min(begin + filter_.stretch, piece.end),
                            false};
        rows.mask != nullptr ? add_stretch<true>(launch, part, stretch)
                             : add_stretch<false>(launch, part, stretch);
      }
    });
  }

  void finish() override {
    const int64_t taps = filter_.taps;
    totals_.add_into_first(threads_.count, 0, taps + 1, filter_.width);
    grad_bias_.write(0, totals_.row(0, taps));
    for (int64_t column = 0; column < filter_.width; ++column) {
      for (int64_t lag = 0; lag < filter_.all_taps; ++lag)
        one_filter_[0][filter_.all_taps - 1 - lag] = lag < taps ? totals_.row(0, lag)[column] : 0;
      grad_weight_.write(column, one_filter_[0]);
    }
  }

 private:
  template <bool kMasked>
  HWY_NOINLINE void add_stretch(const Launch& launch, int part, const Piece& stretch) const {
    const int64_t segment = stretch.segment;
    const int64_t taps = filter_.taps;
    const auto x =
        x_.read(launch, part, segment, std::max<int64_t>(stretch.begin - taps + 1, 0), stretch.end);
    const auto grad_y = grad_y_.read(launch, part, segment, stretch.begin, stretch.end);
    const uint8_t* mask = launch.operands[operand_].mask_of(segment);
    for (int64_t lag = 0; lag <= taps; ++lag) {
      const bool is_bias = lag == taps;
      const int64_t first = is_bias ? stretch.begin : std::max(stretch.begin, lag);
      double* totals = totals_.row(part, lag);
      for_each_strip<A, kStripVectors>(
          filter_.width, [&](int64_t i, auto vectors, auto span) HWY_ATTR {
            constexpr int kVectors = decltype(vectors)::value;
            Vec<A> sums[kVectors];
            unrolled<kVectors>([&](auto v) HWY_ATTR { sums[v] = splat<A>(0); });
            for (int64_t row = first; row < stretch.end; ++row) {
              const RowMask<A, kMasked> real(mask, row);
              unrolled<kVectors>([&](auto v) HWY_ATTR {
                const Vec<A> g = load(grad_y[row] + i + v * kLanes<A>, span);
                const Vec<A> term =
                    is_bias ? g : hn::Mul(g, load(x[row - lag] + i + v * kLanes<A>, span));
                sums[v] = hn::Add(sums[v], real.select(term, 0));
              });
            }
            A lanes[kVectors * kLanes<A>];
            unrolled<kVectors>([&](auto v) HWY_ATTR { store(sums[v], lanes + v * kLanes<A>); });
            const int64_t count = std::min(kVectors * kLanes<A>, filter_.width - i);
#pragma omp simd
            for (int64_t lane = 0; lane < count; ++lane) totals[i + lane] += lanes[lane];
          });
    }
  }

  size_t operand_;
  Threads threads_;
  Filter<A> filter_;
  NearbyRows<A> x_;
  NearbyRows<A> grad_y_;
  DenseRows<double> grad_weight_;
  DenseRows<double> grad_bias_;
  Sheets<double> totals_;
  Scratch<double> one_filter_;
};

KernelPtr make_causal_conv1d(const KernelSetup& setup, bool backward) {
  KernelPtr rows = make_for_dtype<FilterKernel>(setup, backward);
  return backward ? fused(std::move(rows), make_for_dtype<FilterGradient>(setup)) : std::move(rows);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_causal_conv1d);

KernelPtr causal_conv1d(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_causal_conv1d)(setup, false);
}

KernelPtr causal_conv1d_backward(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_causal_conv1d)(setup, true);
}

OpKernels causal_conv1d_kernels() {
  return {{"causal_conv1d"}, causal_conv1d, causal_conv1d_backward};
}

}  // namespace jagbench::cpu
#endif
