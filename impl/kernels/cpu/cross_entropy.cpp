#include <cmath>
#include <utility>

#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/indices.h"
#include "impl/kernels/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/cross_entropy.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

constexpr int kStripVectors = 4;

/// A row's largest logit, and the sum of its exponentials relative to that.
template <class A>
struct RowSoftmax {
  A peak;
  A total;

  /// With kKeep, the exponentials are left in `kept`.
  template <bool kKeep>
  static HWY_INLINE RowSoftmax of(const A* logits, int64_t classes, A* kept) {
    using V = Vec<A>;
    // This may drop a NaN, which still reaches the total.
    V peaks[2] = {splat<A>(-HUGE_VAL), splat<A>(-HUGE_VAL)};
    for_each_strip<A, kStripVectors>(classes, [&](int64_t i, auto vectors, auto span) HWY_ATTR {
      for (int v = 0; v < vectors; ++v) {
        const V next = load(logits + i + v * kLanes<A>, span);
        peaks[v % 2] = hn::Max(peaks[v % 2], within_or(next, span, -HUGE_VAL));
      }
    });
    const V peak = hn::MaxOfLanes(Tag<A>{}, hn::Max(peaks[0], peaks[1]));
    V total = splat<A>(0);
    // This pass would leave memory idle, so it fetches the next row.
    Lookahead next(logits, std::max<int64_t>(classes * int64_t{sizeof(A)}, 1024));
    for_each_strip<A, kStripVectors>(classes, [&](int64_t i, auto vectors, auto span) HWY_ATTR {
      next.advance(vectors * kLanes<A> * int64_t{sizeof(A)});
      V terms[decltype(vectors)::value];
      for (int v = 0; v < vectors; ++v)
        terms[v] = within(
            exp_without_overflow(hn::Sub(load(logits + i + v * kLanes<A>, span), peak)), span);
      for (int v = 0; v < vectors; ++v) {
        total = hn::Add(total, terms[v]);
        if constexpr (kKeep) store(terms[v], kept + i + v * kLanes<A>, span);
      }
    });
    return {hn::GetLane(peak), sum_of_lanes(total)};
  }
};

/// What both passes take from the problem. An ignored row, padding or not, is computed like any
/// other and then left out, as a log-softmax followed by a loss does.
struct Targets {
  explicit Targets(const KernelSetup& setup)
      : operand(setup.ragged("target")),
        classes(setup.problem.input("logits").shape[0]),
        ignored(static_cast<int64_t>(setup.problem.param<double>("ignore_index"))),
        averaged(setup.problem.param<std::string>("reduction") == "mean") {}

  bool counts(int64_t target) const { return target != ignored && is_within(target, classes); }
  Cost cost() const { return {.unit_ns = 20 + 0.3 * static_cast<double>(classes)}; }

  size_t operand;
  int64_t classes;
  int64_t ignored;
  /// Otherwise y and grad_y have an element for each row.
  bool averaged;
};

template <class A>
class CrossEntropyKernel final : public Kernel {
 public:
  explicit CrossEntropyKernel(const KernelSetup& setup)
      : targets_(setup),
        threads_(setup.threads.count),
        io_(setup, targets_.averaged ? std::vector{"logits"} : std::vector{"logits", "y"},
            Needs::items, 0, /*never_streams=*/true),
        y_(setup, "y", 1),
        sums_(setup.allocator, threads_, 1) {}

  void begin() override {
    for (int part = 0; part < threads_; ++part) *sums_[part] = {};
  }

  void launch(const Launch& launch) override {
    io_.bind(launch);
    io_.schedule(targets_.cost()).run([&](int part, const Piece& piece) HWY_ATTR {
      const Indices targets(launch.operands[targets_.operand], piece.segment);
      Sums sums = *sums_[part];
      io_.for_each_chunk(piece, [&](const Piece& chunk) HWY_ATTR {
        const A* logits = io_.read(kLogits, part, chunk);
        A* losses = targets_.averaged ? nullptr : io_.target(kLosses, part, chunk);
        for (int64_t row = chunk.begin; row < chunk.end; ++row, logits += targets_.classes) {
          const auto softmax = RowSoftmax<A>::template of<false>(logits, targets_.classes, nullptr);
          // Volatile, or the compiler would move the row's work under the test.
          const volatile A log_total = std::log(softmax.total);
          const bool counts = targets_.counts(targets[row]);
          const double loss =
              counts ? static_cast<double>(softmax.peak) - logits[targets[row]] + log_total : 0;
          if (losses != nullptr) losses[row - chunk.begin] = static_cast<A>(loss);
          sums.loss += loss;
          sums.rows += counts ? 1 : 0;
        }
        if (losses != nullptr) io_.commit(kLosses, part, chunk, losses);
      });
      *sums_[part] = sums;
    });
  }

  void finish() override {
    Sums all{};
    for (int part = 0; part < threads_; ++part)
      all = {all.loss + sums_[part]->loss, all.rows + sums_[part]->rows};
    const double mean = all.loss / all.rows;
    y_.write(0, &mean);
  }

 private:
  enum : size_t { kLogits, kLosses };

  struct Sums {
    double loss;
    double rows;
  };

  Targets targets_;
  int threads_;
  RowIO<A> io_;
  DenseRows<A> y_;
  Scratch<Sums> sums_;
};

/// For a mean, every row's gradient is divided by the count of the whole batch, so a first round
/// only counts.
template <class A>
class CrossEntropyBackwardKernel final : public Kernel {
 public:
  explicit CrossEntropyBackwardKernel(const KernelSetup& setup)
      : targets_(setup),
        io_(setup,
            targets_.averaged ? std::vector{"logits", "grad_logits"}
                              : std::vector{"logits", "grad_logits", "grad_y"},
            Needs::items),
        grad_y_(setup, "grad_y", 1) {}

  void begin() override {
    counting_ = targets_.averaged;
    counted_ = 0;
  }
  bool wants_another_round() override { return std::exchange(counting_, false); }

  void launch(const Launch& launch) override {
    const Segments& segments = launch.operands[targets_.operand];
    if (counting_) return count(segments);
    A grad_y = 0;
    grad_y_.copy_to(0, &grad_y);
    const A share = grad_y / static_cast<A>(counted_);
    io_.bind(launch);
    io_.schedule(targets_.cost()).run([&](int part, const Piece& piece) HWY_ATTR {
      const Indices targets(segments, piece.segment);
      io_.for_each_chunk(piece, [&](const Piece& chunk) HWY_ATTR {
        const A* logits = io_.read(kLogits, part, chunk);
        A* gradients = io_.target(kGradient, part, chunk);
        const A* shares = targets_.averaged ? nullptr : io_.read(kGradY, part, chunk);
        for (int64_t row = 0; row < chunk.size(); ++row) {
          const int64_t at = row * targets_.classes;
          differentiate(logits + at, targets[chunk.begin + row],
                        shares != nullptr ? shares[row] : share, gradients + at);
        }
        io_.commit(kGradient, part, chunk, gradients);
      });
    });
  }

 private:
  enum : size_t { kLogits, kGradient, kGradY };

  void count(const Segments& segments) {
    for (int64_t segment = 0; segment < segments.count; ++segment) {
      const Indices targets(segments, segment);
      for (int64_t row = 0, rows = segments.rows(segment); row < rows; ++row)
        counted_ += targets_.counts(targets[row]) ? 1 : 0;
    }
  }

  void differentiate(const A* logits, int64_t target, A share, A* gradient) const {
    const auto softmax = RowSoftmax<A>::template of<true>(logits, targets_.classes, gradient);
    const bool counts = targets_.counts(target);
    const A at_target = counts ? (gradient[target] / softmax.total - 1) * share : 0;
    const auto keep = hn::FirstN(Tag<A>{}, counts ? kLanes<A> : 0);
    const Vec<A> factor = hn::Set(Tag<A>{}, share / softmax.total);
    map_arrays(
        targets_.classes, gradient,
        [=](Vec<A> term) HWY_ATTR { return hn::IfThenElseZero(keep, hn::Mul(term, factor)); },
        gradient);
    if (counts) gradient[target] = at_target;
  }

  Targets targets_;
  RowIO<A> io_;
  DenseRows<A> grad_y_;
  bool counting_ = true;
  int64_t counted_ = 0;
};

KernelPtr make_cross_entropy(const KernelSetup& setup) {
  return make_for_dtype<CrossEntropyKernel>(setup);
}

KernelPtr make_cross_entropy_backward(const KernelSetup& setup) {
  return make_for_dtype<CrossEntropyBackwardKernel>(setup);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_cross_entropy);

KernelPtr cross_entropy(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_cross_entropy)(setup);
}

HWY_EXPORT(make_cross_entropy_backward);

KernelPtr cross_entropy_backward(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_cross_entropy_backward)(setup);
}

OpKernels cross_entropy_kernels() {
  return {{"cross_entropy"}, cross_entropy, cross_entropy_backward};
}

}  // namespace jagbench::cpu
#endif
