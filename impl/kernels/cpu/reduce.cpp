#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/item_pass.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/ops/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/reduce.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// Where the rows lie: a copy in floats would take longer than the additions.
void sum_bf16(const RowIO<float>& io, const Piece& piece, float* result, float* spare) {
  fold_piece<SumFold>(
      io, piece, result, spare, [&](const Piece& chunk, const FoldTarget<float>& into) HWY_ATTR {
        const uint16_t* x = io.segments().data<uint16_t>(chunk.segment, chunk.begin);
        const int64_t ahead = std::max(kFetchDistance, kFoldRows * io.segments().row_bytes);
        fold_chunk<SumFold, 8>(chunk_of<float>(io, chunk, 0, nullptr), into,
                               [=](int64_t i, int64_t /*column*/, auto span) HWY_ATTR {
                                 Lookahead(x + i, ahead).advance(1);
                                 return load_bf16(x + i, span);
                               });
      });
}

template <class A>
class ReduceKernel final : public Kernel {
 public:
  ReduceKernel(const KernelSetup& setup, Reduction reduction)
      : reduction_(reduction),
        width_(setup.problem.input("x").shape[0]),
        sums_bf16_(setup.problem.dtype() == DType::bf16 && !setup.strided &&
                   reduction != Reduction::var && width_ >= kLanes<float>),
        io_(setup, {"x"}, Needs::items),
        y_(setup, "y", width_),
        pass_(setup, width_, reduction == Reduction::var ? 2 : 1, 1) {}

  void launch(const Launch& launch) override {
    io_.bind(launch);
    const double row_ns =
        (0.5 + 0.06 * static_cast<double>(width_)) * (reduction_ == Reduction::var ? 2 : 1);
    // Writing an item's result costs about what reading two of its rows does.
    const Cost cost{.unit_ns = row_ns, .segment_ns = 10 + 2 * row_ns, .split_penalty = 2};
    pass_.run(
        io_.schedule(cost), false, [&](const Task& task) HWY_ATTR { summarise(task); },
        [&](const Task& task) HWY_ATTR {
          if (task.piece.begin == 0) y_.write(launch.item(task.piece.segment), result(task));
        });
  }

 private:
  using V = Vec<A>;
  /// The rows of a summary. For a variance the first is the piece's mean.
  enum : int { kFold, kSquares };

  HWY_INLINE double real_rows(const Piece& piece) const {
    return static_cast<double>(io_.segments().real_rows(piece.segment, piece.begin, piece.end));
  }

  HWY_INLINE void divide(A* row, double divisor) const {
    map_arrays(
        width_, row, [divisor](V value) HWY_ATTR { return hn::Div(value, splat<A>(divisor)); },
        row);
  }

  void summarise(const Task& task) const {
    A* folded = pass_.summary(task, kFold);
    if (reduction_ == Reduction::max)
      return fold_elements<MaxFold>(io_, task.part, task.piece, folded, pass_.spare(task));
    if constexpr (std::is_same_v<A, float>) {
      if (sums_bf16_) return sum_bf16(io_, task.piece, folded, pass_.spare(task));
    }
    fold_elements<SumFold>(io_, task.part, task.piece, folded, pass_.spare(task));
    if (reduction_ != Reduction::var) return;
    // Squares about the mean, in a second pass, survive a mean far above the spread.
    divide(folded, std::max(real_rows(task.piece), 1.0));
    fold_piece<SumFold>(io_, task.piece, pass_.summary(task, kSquares), pass_.spare(task),
                        [&](const Piece& chunk, const FoldTarget<A>& into) HWY_ATTR {
                          const A* x = io_.read(0, task.part, chunk);
                          fold_chunk<SumFold>(chunk_of(io_, chunk, 0, x), into,
                                              [=](int64_t i, int64_t column, auto span) HWY_ATTR {
                                                const V centred = hn::Sub(load(x + i, span),
                                                                          load(folded + column));
                                                return hn::Mul(centred, centred);
                                              });
                        });
  }

  /// Of the item whose first piece this is.
  const A* result(const Task& task) const {
    A* folded = pass_.summary(task, reduction_ == Reduction::var ? kSquares : kFold);
    pass_.for_each_of_item(task, [&](const Task& next) HWY_ATTR {
      if (next.slot == task.slot) return;
      if (reduction_ == Reduction::var) return merge_moments(task, next);
      reduction_ == Reduction::max ? combine_into<MaxFold>(folded, pass_.summary(next), width_)
                                   : combine_into<SumFold>(folded, pass_.summary(next), width_);
    });
    if (reduction_ == Reduction::sum || reduction_ == Reduction::max) return folded;
    const auto rows = static_cast<double>(io_.segments().real_rows(task.piece.segment));
    divide(folded,
           reduction_ == Reduction::sentence_embedding ? std::sqrt(std::max(rows, 1.0)) : rows);
    return folded;
  }

  /// Chan's update: adds `next` to the mean and squares of all the rows before it, which `first`
  /// holds.
  void merge_moments(const Task& first, const Task& next) const {
    const double added = real_rows(next.piece);
    if (added == 0) return;
    const double before = real_rows({next.piece.segment, 0, next.piece.begin, false});
    const V share = splat<A>(added / (before + added));
    const V weight = splat<A>(before * added / (before + added));
    A* mean = pass_.summary(first, kFold);
    A* squares = pass_.summary(first, kSquares);
    for (int64_t i = 0; i < width_; i += kLanes<A>) {
      const V gap = hn::Sub(load(pass_.summary(next, kFold) + i), load(mean + i));
      const V both = hn::Add(load(squares + i), load(pass_.summary(next, kSquares) + i));
      store(hn::MulAdd(hn::Mul(gap, gap), weight, both), squares + i);
      store(hn::MulAdd(gap, share, load(mean + i)), mean + i);
    }
  }

  Reduction reduction_;
  int64_t width_;
  bool sums_bf16_;
  RowIO<A> io_;
  DenseRows<A> y_;
  ItemPass<A> pass_;
};

KernelPtr make_reduce(const KernelSetup& setup, Reduction reduction) {
  return make_for_dtype<ReduceKernel>(setup, reduction);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_reduce);

KernelPtr reduce(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_reduce)(setup, reduction_of(setup.problem));
}

OpKernels reduce_kernels() { return {{"sum", "mean", "max", "var", "sentence_embedding"}, reduce}; }

}  // namespace jagbench::cpu
#endif
