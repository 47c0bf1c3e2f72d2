#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/item_pass.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/ops/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/reduce_backward.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// The gradients of sum, mean and max.
template <class A>
class ReduceBackwardKernel final : public Kernel {
 public:
  ReduceBackwardKernel(const KernelSetup& setup, Reduction reduction)
      : reduction_(reduction),
        width_(setup.problem.input("x").shape[0]),
        io_(setup, {"x", "grad_x"}, Needs::items),
        grad_y_(setup, "grad_y", width_),
        pass_(setup, width_, reduction == Reduction::max ? 2 : 0, 3) {}

  void launch(const Launch& launch) override {
    io_.bind(launch);
    const double row_ns = 1 + 0.06 * static_cast<double>(width_);
    if (reduction_ != Reduction::max) {
      return io_.schedule({.unit_ns = row_ns}).run([&](int part, const Piece& piece) HWY_ATTR {
        spread(launch, {part, 0, piece});
      });
    }
    pass_.run(
        io_.schedule({.unit_ns = 3 * row_ns, .split_penalty = 4}), true,
        [&](const Task& task) HWY_ATTR { count_maxima(task); },
        [&](const Task& task) HWY_ATTR { share_among_maxima(launch, task); });
  }

 private:
  using V = Vec<A>;
  enum : size_t { kX, kGradX };
  enum : int { kPeak, kTies };

  static HWY_INLINE V one_where_equal(V a, V b) {
    return hn::IfThenElseZero(hn::Eq(a, b), splat<A>(1));
  }

  void spread(const Launch& launch, const Task& task) const {
    A* row = pass_.spare(task);
    grad_y_.copy_to(launch.item(task.piece.segment), row);
    if (reduction_ == Reduction::mean) {
      const V rows = splat<A>(static_cast<double>(io_.segments().real_rows(task.piece.segment)));
      map_arrays(
          width_, row, [&](V value) HWY_ATTR { return hn::Div(value, rows); }, row);
    }
    io_.for_each_chunk(task.piece, [&](const Piece& chunk) HWY_ATTR {
      A* grad_x = io_.target(kGradX, task.part, chunk);
      for_each_row_vector<A>(chunk.size(), width_,
                             [=](int64_t i, int64_t column, auto span)
                                 HWY_ATTR { store(load(row + column), grad_x + i, span); });
      io_.commit(kGradX, task.part, chunk, grad_x);
    });
  }

  void count_maxima(const Task& task) const {
    A* peak = pass_.summary(task, kPeak);
    fold_elements<MaxFold>(io_, task.part, task.piece, peak, pass_.spare(task));
    fold_piece<SumFold>(io_, task.piece, pass_.summary(task, kTies), pass_.spare(task),
                        [&](const Piece& chunk, const FoldTarget<A>& into) HWY_ATTR {
                          const A* x = io_.read(kX, task.part, chunk);
                          fold_chunk<SumFold>(chunk_of(io_, chunk, kX, x), into,
                                              [=](int64_t i, int64_t column, auto span) HWY_ATTR {
                                                return one_where_equal(load(x + i, span),
                                                                       load(peak + column));
                                              });
                        });
  }

  /// A NaN equals nothing, so its column has no ties and its gradient is NaN throughout.
  void share_among_maxima(const Launch& launch, const Task& task) const {
    A* peak = pass_.spare(task, 1);
    A* share = pass_.spare(task, 2);
    grad_y_.copy_to(launch.item(task.piece.segment), share);
    for (int64_t i = 0; i < width_; i += kLanes<A>) {
      V top = splat<A>(MaxFold::kIdentity);
      pass_.for_each_of_item(task, [&](const Task& each) HWY_ATTR {
        top = max_keeping_nan(top, load(pass_.summary(each, kPeak) + i));
      });
      V ties = splat<A>(0);
      pass_.for_each_of_item(task, [&](const Task& each) HWY_ATTR {
        ties = hn::MulAdd(one_where_equal(load(pass_.summary(each, kPeak) + i), top),
                          load(pass_.summary(each, kTies) + i), ties);
      });
      store(top, peak + i);
      store(hn::Div(load(share + i), ties), share + i);
    }
    io_.for_each_chunk(task.piece, [&](const Piece& chunk) HWY_ATTR {
      const A* x = io_.read(kX, task.part, chunk);
      A* grad_x = io_.target(kGradX, task.part, chunk);
      for_each_row_vector<A>(
          chunk.size(), width_, [=](int64_t i, int64_t column, auto span) HWY_ATTR {
            store(hn::Mul(one_where_equal(load(x + i, span), load(peak + column)),
                          load(share + column)),
                  grad_x + i, span);
          });
      io_.commit(kGradX, task.part, chunk, grad_x);
    });
  }

  Reduction reduction_;
  int64_t width_;
  RowIO<A> io_;
  DenseRows<A> grad_y_;
  ItemPass<A> pass_;
};

KernelPtr make_reduce_backward(const KernelSetup& setup, Reduction reduction) {
  return make_for_dtype<ReduceBackwardKernel>(setup, reduction);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_reduce_backward);

KernelPtr reduce_backward(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_reduce_backward)(setup, reduction_of(setup.problem));
}

OpKernels reduce_backward_kernels() { return {{"sum", "mean", "max"}, nullptr, reduce_backward}; }

}  // namespace jagbench::cpu
#endif
