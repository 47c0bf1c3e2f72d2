#include <limits>

#include "impl/kernels/cpu/item_pass.h"
#include "impl/kernels/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/softmax.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// A NaN reaches the sum through its exponential, so the maximum need not keep it.
struct PeakFold {
  static constexpr double kIdentity = -HUGE_VAL;
  template <class V>
  static HWY_INLINE V combine(V running, V next) {
    return hn::Max(running, next);
  }
};

/// Each piece takes exponentials against its own peak, and sums them. Once all of an item's pieces
/// are known, each is rescaled. The exponentials wait in the output, so each is taken once however
/// the item was split; an output that would round them cannot keep them, and they are taken again.
/// So they are for a long piece of a batch beyond the cache, where a third pass would cost more.
///
/// The backward pass is the same with one more sum: grad_x = y (grad_y - sum(y grad_y)).
template <class A>
class SoftmaxKernel final : public Kernel {
 public:
  SoftmaxKernel(const KernelSetup& setup, bool backward)
      : backward_(backward),
        width_(setup.problem.input("x").shape[0]),
        // The backward pass would have to take the exponentials three times.
        may_recompute_(!backward && stores_for(setup) != Stores::cached),
        most_kept_bytes_(setup.threads.cache_bytes.value_or(kMostKeptBytes)),
        io_(setup, backward ? std::vector{"x", "grad_x", "grad_y"} : std::vector{"x", "y"},
            Needs::items, /*chunk_rows=*/0, /*never_streams=*/true),
        pass_(setup, width_, backward ? 3 : 2, 3) {}

  void launch(const Launch& launch) override {
    io_.bind(launch);
    const double row_ns = 3 + (backward_ ? 0.6 : 0.4) * static_cast<double>(width_);
    pass_.run(
        io_.schedule({.unit_ns = row_ns, .segment_ns = 20 + row_ns / 2, .split_penalty = 6}), true,
        [&](const Task& task) HWY_ATTR {
          if (task.piece.size() > 0)
            recomputes(task.piece) ? summarise_by_blocks(task) : summarise(task);
        },
        [&](const Task& task) HWY_ATTR {
          if (task.piece.size() > 0) recomputes(task.piece) ? recompute(task) : rescale(task);
        });
  }

 private:
  using V = Vec<A>;
  enum : size_t { kX, kOut, kGradY };
  enum : int { kPeak, kSum, kDot };
  /// Of input, which shares L2 with as much output.
  static constexpr int64_t kMostKeptBytes = 512 << 10;

  int64_t row_bytes() const { return width_ * int64_t{sizeof(A)}; }
  /// It may leave L2 between passes. Prefetching a short one costs a tenth of its time.
  bool is_long(const Piece& piece) const { return piece.size() * row_bytes() > (128 << 10); }
  bool recomputes(const Piece& piece) const {
    return may_recompute_ && piece.size() * row_bytes() > most_kept_bytes_;
  }

  /// Writes a chunk's exponentials to the output's target, which it returns, and sums them `into`.
  A* exponentiate(const Task& task, const Piece& chunk, const FoldTarget<A>& into) const {
    const A* x = io_.read(kX, task.part, chunk);
    const A* peak = pass_.summary(task, kPeak);
    A* weights = io_.target(kOut, task.part, chunk);
    Chunk<A> rows = chunk_of(io_, chunk, kOut, weights);
    rows.terms = weights;
    const int64_t ahead = kFoldRows * row_bytes();
    const auto term = [=](int64_t i, int64_t column, auto span) HWY_ATTR {
      return exp_without_overflow(hn::Sub(load(x + i, span), load(peak + column)));
    };
    if (is_long(task.piece) && io_.in_place(kX)) {
      fold_chunk<SumFold, 4, true>(rows, into, [=](int64_t i, int64_t column, auto span) HWY_ATTR {
        Lookahead(x + i, ahead).advance(1);
        return term(i, column, span);
      });
    } else {
      fold_chunk<SumFold, 4, true>(rows, into, term);
    }
    return weights;
  }

  /// A chunk's exponentials, after `summarise`.
  A* weights_of(const Task& task, const Piece& chunk) const {
    A* discard = pass_.spare(task, 2);
    return io_.in_place(kOut) ? io_.target(kOut, task.part, chunk)
                              : exponentiate(task, chunk, {discard, true});
  }

  void summarise(const Task& task) const {
    A* peak = pass_.summary(task, kPeak);
    fold_elements<PeakFold>(io_, task.part, task.piece, peak, pass_.spare(task));
    // A piece of only -inf must give zeros, not NaN: another piece of its item may be finite.
    for (int64_t i = 0; i < width_; i += kLanes<A>)
      store(at_least(splat<A>(std::numeric_limits<A>::lowest()), load(peak + i)), peak + i);
    fold_piece<SumFold>(io_, task.piece, pass_.summary(task, kSum), pass_.spare(task),
                        [&](const Piece& chunk, const FoldTarget<A>& into)
                            HWY_ATTR { exponentiate(task, chunk, into); });
    if (!backward_) return;
    fold_piece<SumFold>(io_, task.piece, pass_.summary(task, kDot), pass_.spare(task),
                        [&](const Piece& chunk, const FoldTarget<A>& into) HWY_ATTR {
                          const A* weights = weights_of(task, chunk);
                          const A* grad_y = io_.read(kGradY, task.part, chunk);
                          fold_chunk<SumFold>(
                              chunk_of(io_, chunk, kGradY, grad_y), into,
                              [=](int64_t i, int64_t /*column*/, auto span) HWY_ATTR {
                                return hn::Mul(load(weights + i, span), load(grad_y + i, span));
                              });
                        });
  }

  /// Reads the piece from memory once, and writes nothing. The sum follows the peak as that rises.
  void summarise_by_blocks(const Task& task) const {
    const Piece& piece = task.piece;
    A* peak = pass_.summary(task, kPeak);
    A* sum = pass_.summary(task, kSum);
    A* of_block = pass_.spare(task, 1);
    std::fill_n(peak, width_, std::numeric_limits<A>::lowest());
    std::fill_n(sum, width_, 0);
    // Each block rounds the sum, so their number grows only as the root of the length.
    const int64_t rows = std::max(most_kept_bytes_ / 8 / row_bytes(),
                                  2 * static_cast<int64_t>(std::sqrt(piece.size())));
    for (int64_t begin = piece.begin; begin < piece.end; begin += rows) {
      const Piece block{piece.segment, begin, std::min(begin + rows, piece.end), false};
      fold_elements<PeakFold>(io_, task.part, block, of_block, pass_.spare(task));
      for (int64_t i = 0; i < width_; i += kLanes<A>) {
        const V higher = at_least(load(peak + i), load(of_block + i));
        const V shrink = exp_without_overflow(hn::Sub(load(peak + i), higher));
        store(hn::Mul(load(sum + i), shrink), sum + i);
        store(higher, peak + i);
      }
      fold_piece<SumFold>(io_, block, of_block, pass_.spare(task),
                          [&](const Piece& chunk, const FoldTarget<A>& into) HWY_ATTR {
                            sum_exponentials(task, chunk, rows * row_bytes(), into);
                          });
      combine_into<SumFold>(sum, of_block, width_);
    }
  }

  /// Memory would be idle meanwhile, so it fetches what lies `ahead` bytes on.
  void sum_exponentials(const Task& task, const Piece& chunk, int64_t ahead,
                        const FoldTarget<A>& into) const {
    const A* x = io_.read(kX, task.part, chunk);
    const A* peak = pass_.summary(task, kPeak);
    const Chunk<A> rows = chunk_of<A>(io_, chunk, kX, nullptr);
    const int64_t distance = io_.in_place(kX) ? ahead : 0;
    fold_chunk<SumFold>(rows, into, [=](int64_t i, int64_t column, auto span) HWY_ATTR {
      Lookahead(x + i, distance).advance(1);
      return exp_without_overflow(hn::Sub(load(x + i, span), load(peak + column)));
    });
  }

  /// After `summarise_by_blocks`.
  void recompute(const Task& task) const {
    A* factors = pass_.spare(task, 0);
    combine_pieces(task, factors, nullptr);
    const A* peak = pass_.summary(task, kPeak);
    const int64_t ahead = io_.in_place(kX) ? kFoldRows * row_bytes() : 0;
    io_.for_each_chunk(task.piece, [&](const Piece& chunk) HWY_ATTR {
      const A* x = io_.read(kX, task.part, chunk);
      A* y = io_.target(kOut, task.part, chunk);
      Chunk<A> rows = chunk_of(io_, chunk, kOut, y);
      rows.terms = y;
      fold_chunk<SumFold, 4, true>(
          rows, {pass_.spare(task, 1), true}, [=](int64_t i, int64_t column, auto span) HWY_ATTR {
            Lookahead(x + i, ahead).advance(1);
            const V weight = exp_without_overflow(hn::Sub(load(x + i, span), load(peak + column)));
            return hn::Mul(weight, load(factors + column));
          });
      io_.commit(kOut, task.part, chunk, y);
    });
  }

  /// The factors that turn a piece's exponentials into probabilities, and sum(y grad_y) of its
  /// item.
  void combine_pieces(const Task& task, A* factors, A* dots) const {
    for (int64_t i = 0; i < width_; i += kLanes<A>) {
      V own = splat<A>(1);
      V sum = load(pass_.summary(task, kSum) + i);
      V dot = backward_ ? load(pass_.summary(task, kDot) + i) : own;
      if (!task.piece.whole) {
        V peak = splat<A>(PeakFold::kIdentity);
        pass_.for_each_of_item(task, [&](const Task& each) HWY_ATTR {
          peak = hn::Max(peak, load(pass_.summary(each, kPeak) + i));
        });
        sum = dot = splat<A>(0);
        pass_.for_each_of_item(task, [&](const Task& each) HWY_ATTR {
          const V weight =
              exp_without_overflow(hn::Sub(load(pass_.summary(each, kPeak) + i), peak));
          sum = hn::MulAdd(weight, load(pass_.summary(each, kSum) + i), sum);
          if (backward_) dot = hn::MulAdd(weight, load(pass_.summary(each, kDot) + i), dot);
          if (each.slot == task.slot) own = weight;
        });
      }
      store(hn::Div(own, sum), factors + i);
      if (backward_) store(hn::Div(dot, sum), dots + i);
    }
  }

  void rescale(const Task& task) const {
    A* factors = pass_.spare(task, 0);
    A* dots = pass_.spare(task, 1);
    combine_pieces(task, factors, dots);
    io_.for_each_chunk(task.piece, [&](const Piece& chunk) HWY_ATTR {
      A* out = weights_of(task, chunk);
      if (backward_) {
        const A* grad_y = io_.read(kGradY, task.part, chunk);
        for_each_row_vector<A>(
            chunk.size(), width_, [=](int64_t i, int64_t column, auto span) HWY_ATTR {
              const V y = hn::Mul(load(out + i, span), load(factors + column));
              store(hn::Mul(y, hn::Sub(load(grad_y + i, span), load(dots + column))), out + i,
                    span);
            });
      } else {
        const auto scale = [=](int64_t i, int64_t column, auto span) HWY_ATTR {
          store(hn::Mul(load(out + i, span), load(factors + column)), out + i, span);
        };
        const auto fetch_and_scale = [=](int64_t i, int64_t column, auto span) HWY_ATTR {
          fetch_ahead(1, out + i);
          scale(i, column, span);
        };
        is_long(task.piece) ? for_each_row_vector<A>(chunk.size(), width_, fetch_and_scale)
                            : for_each_row_vector<A>(chunk.size(), width_, scale);
      }
      io_.commit(kOut, task.part, chunk, out);
    });
  }

  bool backward_;
  int64_t width_;
  bool may_recompute_;
  int64_t most_kept_bytes_;
  RowIO<A> io_;
  ItemPass<A> pass_;
};

KernelPtr make_softmax(const KernelSetup& setup) {
  return make_for_dtype<SoftmaxKernel>(setup, false);
}

KernelPtr make_softmax_backward(const KernelSetup& setup) {
  return make_for_dtype<SoftmaxKernel>(setup, true);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_softmax);

KernelPtr softmax(const KernelSetup& setup) { return HWY_DYNAMIC_DISPATCH(make_softmax)(setup); }

HWY_EXPORT(make_softmax_backward);

KernelPtr softmax_backward(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_softmax_backward)(setup);
}

OpKernels softmax_kernels() { return {{"softmax"}, softmax, softmax_backward}; }

}  // namespace jagbench::cpu
#endif
