#include "impl/kernels/cpu/item_pass.h"
#include "impl/kernels/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/cumsum.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// Padding follows an item's real rows, so it cannot reach them and needs no mask.
template <class A>
class CumsumKernel final : public Kernel {
 public:
  explicit CumsumKernel(const KernelSetup& setup)
      : width_(setup.problem.input("x").shape[0]),
        io_(setup, {"x", "y"}, Needs::items),
        pass_(setup, width_, 1, 2) {}

  void launch(const Launch& launch) override {
    io_.bind(launch);
    const double row_ns = 2 + 0.1 * static_cast<double>(width_);
    pass_.run(
        io_.schedule({.unit_ns = row_ns, .segment_ns = 10 + row_ns, .split_penalty = 6}), true,
        [&](const Task& task) HWY_ATTR {
          // Only later pieces need a piece's total.
          if (task.piece.end == io_.segments().rows(task.piece.segment)) return;
          fold_elements<SumFold>(io_, task.part, task.piece, pass_.summary(task),
                                 pass_.spare(task));
        },
        [&](const Task& task) HWY_ATTR { scan(task); });
  }

 private:
  enum : size_t { kX, kY };

  /// A result is the total before the stretch in hand plus a running sum within it.
  void scan(const Task& task) const {
    const Piece& piece = task.piece;
    A* before = pass_.spare(task, 0);
    A* running = pass_.spare(task, 1);
    std::fill_n(before, width_, 0);
    pass_.for_each_of_item(task, [&](const Task& each) HWY_ATTR {
      if (each.piece.begin < piece.begin)
        combine_into<SumFold>(before, pass_.summary(each), width_);
    });
    const int64_t stretch = std::max<int64_t>(stretch_rows(piece.size()) / 4, 32);
    for (int64_t begin = piece.begin; begin < piece.end; begin += stretch) {
      if (begin > piece.begin) combine_into<SumFold>(before, running, width_);
      std::fill_n(running, width_, 0);
      io_.for_each_chunk(
          {piece.segment, begin, std::min(begin + stretch, piece.end), false},
          [&](const Piece& chunk) HWY_ATTR {
            const A* x = io_.read(kX, task.part, chunk);
            A* y = io_.target(kY, task.part, chunk);
            for_each_row_vector<A>(
                chunk.size(), width_, [=](int64_t i, int64_t column, auto span) HWY_ATTR {
                  const Vec<A> sum = hn::Add(load(running + column), load(x + i, span));
                  store(sum, running + column);
                  store(hn::Add(sum, load(before + column)), y + i, span);
                });
            io_.commit(kY, task.part, chunk, y);
          });
    }
  }

  int64_t width_;
  RowIO<A> io_;
  ItemPass<A> pass_;
};

KernelPtr make_cumsum(const KernelSetup& setup) { return make_for_dtype<CumsumKernel>(setup); }

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_cumsum);

KernelPtr cumsum(const KernelSetup& setup) { return HWY_DYNAMIC_DISPATCH(make_cumsum)(setup); }

OpKernels cumsum_kernels() { return {{"cumsum"}, cumsum}; }

}  // namespace jagbench::cpu
#endif
