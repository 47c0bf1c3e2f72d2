#include <numeric>

#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/split_items.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/reduce.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

template <class T>
class ReduceKernel final : public Kernel {
 public:
  ReduceKernel(const KernelSetup& setup, Reduction reduction)
      : reduction_(reduction),
        x_(setup.ragged("x")),
        y_(setup.dense<T>("y")),
        width_(setup.problem.input("x").shape[0]),
        threads_(setup.threads),
        splits_(setup.allocator, threads_),
        partials_(setup.allocator, SplitItems::slots_for(threads_.count), width_),
        spares_(setup.allocator, threads_.count, width_) {}

  void launch(const Launch& launch) override {
    const bool masked = launch.operands[x_].mask != nullptr;
    if (reduction_ == Reduction::max) {
      masked ? reduce<MaxFold, true>(launch) : reduce<MaxFold, false>(launch);
    } else {
      masked ? reduce<SumFold, true>(launch) : reduce<SumFold, false>(launch);
    }
  }

 private:
  template <class Fold, bool kMasked>
  void reduce(const Launch& launch) {
    const Segments& x = launch.operands[x_];
    const double row_ns = 0.5 + 0.06 * static_cast<double>(width_);
    // Writing an item's result costs about what reading two of its rows does.
    const Schedule schedule(
        x, {.unit_ns = row_ns, .segment_ns = 10 + 2 * row_ns, .split_penalty = 2}, threads_);
    const auto reduce_piece = [&](int part, const Piece& piece,
                                  const ColumnRange& columns) HWY_ATTR {
      const int slot = SplitItems::slot_of(part, piece);
      fold_rows<Fold>(Rows<T, kMasked>(x, piece, columns), partials_[slot], spares_[part]);
      piece.whole ? finish(launch, piece.segment, columns, partials_[slot])
                  : splits_.keep(slot, piece);
    };
    if (schedule.run_by_columns(width_, reduce_piece)) return;
    splits_.clear(schedule.parts());
    schedule.run([&](int part, const Piece& piece) HWY_ATTR {
      reduce_piece(part, piece, {0, width_});
    });
    splits_.for_each([&](int first_slot, const Piece& first) HWY_ATTR {
      if (first.begin > 0) return;
      splits_.for_each_of(first.segment, [&](int slot, const Piece& /*piece*/) HWY_ATTR {
        if (slot != first_slot) combine_into<Fold>(partials_[first_slot], partials_[slot], width_);
      });
      finish(launch, first.segment, {0, width_}, partials_[first_slot]);
    });
  }

  HWY_INLINE void finish(const Launch& launch, int64_t segment, const ColumnRange& columns,
                         const Acc<T>* folded) const {
    T* y = y_ + launch.item(segment) * width_ + columns.first;
    if (reduction_ != Reduction::mean) {
      return for_each_vector<T>(columns.count, [=](int64_t i, auto span) HWY_ATTR {
        store(load(folded + i), y + i, span);
      });
    }
    const Segments& x = launch.operands[x_];
    const uint8_t* mask = x.mask_of(segment);
    const int64_t rows = x.rows(segment);
    const Vec<T> count = splat<T>(static_cast<double>(
        mask != nullptr ? std::accumulate(mask, mask + rows, int64_t{0}) : rows));
    for_each_vector<T>(columns.count, [=](int64_t i, auto span) HWY_ATTR {
      store(hn::Div(load(folded + i), count), y + i, span);
    });
  }

  Reduction reduction_;
  size_t x_;
  T* y_;
  int64_t width_;
  Threads threads_;
  SplitItems splits_;
  Scratch<Acc<T>> partials_;
  Scratch<Acc<T>> spares_;
};

std::unique_ptr<Kernel> make_reduce(const KernelSetup& setup, Reduction reduction) {
  return make_for_dtype<ReduceKernel>(setup, reduction);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_reduce);

std::unique_ptr<Kernel> reduce(const KernelSetup& setup, Reduction reduction) {
  return HWY_DYNAMIC_DISPATCH(make_reduce)(setup, reduction);
}

}  // namespace jagbench::cpu
#endif
