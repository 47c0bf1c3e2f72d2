#include <limits>

#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/split_items.h"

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

/// Each piece takes exponentials against its own peak and sums them. Once all of an item's pieces
/// are known, each is rescaled, so an element costs one exponential however its item was split.
template <class T>
class SoftmaxKernel final : public Kernel {
 public:
  explicit SoftmaxKernel(const KernelSetup& setup)
      : x_(setup.ragged("x")),
        y_(setup.ragged("y")),
        width_(setup.problem.input("x").shape[0]),
        threads_(setup.threads),
        splits_(setup.allocator, threads_),
        peaks_(setup.allocator, SplitItems::slots_for(threads_.count), width_),
        sums_(setup.allocator, SplitItems::slots_for(threads_.count), width_),
        spares_(setup.allocator, threads_.count, width_) {}

  void launch(const Launch& launch) override {
    const Segments& x = launch.operands[x_];
    const Segments& y = launch.operands[y_];
    const double row_ns = 3 + 0.4 * static_cast<double>(width_);
    const Schedule schedule(
        x, {.unit_ns = row_ns, .segment_ns = 20 + row_ns / 2, .split_penalty = 6}, threads_);
    const auto weigh_piece = [&](int part, const Piece& piece,
                                 const ColumnRange& columns) HWY_ATTR {
      if (piece.size() == 0) return;
      const int slot = SplitItems::slot_of(part, piece);
      T* out = y.data<T>(piece.segment, piece.begin) + columns.first;
      x.mask != nullptr ? exponentiate<true>({x, piece, columns}, out, slot, spares_[part])
                        : exponentiate<false>({x, piece, columns}, out, slot, spares_[part]);
      if (!piece.whole) return splits_.keep(slot, piece);
      invert(sums_[slot], columns.count);
      rescale(out, piece.size(), columns.count, sums_[slot]);
    };
    if (schedule.run_by_columns(width_, weigh_piece)) return;
    splits_.clear(schedule.parts());
    schedule.run([&](int part, const Piece& piece) HWY_ATTR {
      weigh_piece(part, piece, {0, width_});
    });
    if (!splits_.any()) return;
    for_each_part(threads_, schedule.parts(), [&](int part) HWY_ATTR {
      for (int slot = SplitItems::slots_for(part); slot < SplitItems::slots_for(part + 1); ++slot) {
        if (const Piece* piece = splits_.at(slot)) {
          share_of_item(slot, piece->segment, spares_[part]);
          rescale(y.data<T>(piece->segment, piece->begin), piece->size(), width_, spares_[part]);
        }
      }
    });
  }

 private:
  using A = Acc<T>;

  template <bool kMasked>
  void exponentiate(Rows<T, kMasked> rows, T* out, int slot, A* spare) const {
    A* peak = peaks_[slot];
    fold_rows<PeakFold>(rows, peak, spare);
    // A piece of only -inf must give zeros, not NaN: another piece of its item may be finite.
    for (int64_t i = 0; i < rows.width; i += kLanes<A>) {
      store(at_least(splat<A>(std::numeric_limits<A>::lowest()), load(peak + i)), peak + i);
    }
    fold_columns<SumFold, 4, T>(
        rows.count, rows.width, sums_[slot], spare, rows.lookahead(out), out, rows.stride,
        [=](int64_t index) HWY_ATTR {
          return [row = rows[index], peak](int64_t i, auto span) HWY_ATTR {
            return exp_without_overflow(hn::Sub(row.read(i, span, -HUGE_VAL), load(peak + i)));
          };
        });
  }

  static HWY_INLINE void invert(A* sums, int64_t width) {
    for (int64_t i = 0; i < width; i += kLanes<A>) {
      store(hn::Div(splat<A>(1), load(sums + i)), sums + i);
    }
  }

  /// The factors that turn the exponentials of the piece in `own_slot` into probabilities.
  void share_of_item(int own_slot, int64_t segment, A* factors) const {
    for (int64_t i = 0; i < width_; i += kLanes<A>) {
      Vec<A> peak = splat<A>(PeakFold::kIdentity);
      splits_.for_each_of(segment, [&](int slot, const Piece& /*piece*/)
                                       HWY_ATTR { peak = hn::Max(peak, load(peaks_[slot] + i)); });
      const auto weight = [&](int slot) HWY_ATTR {
        return exp_without_overflow(hn::Sub(load(peaks_[slot] + i), peak));
      };
      Vec<A> sum = splat<A>(0);
      splits_.for_each_of(segment, [&](int slot, const Piece& /*piece*/) HWY_ATTR {
        sum = hn::MulAdd(weight(slot), load(sums_[slot] + i), sum);
      });
      store(hn::Div(weight(own_slot), sum), factors + i);
    }
  }

  void rescale(T* first, int64_t rows, int64_t width, const A* factors) const {
    const int64_t stride = width_;
    // Backwards, since the last rows written are the likeliest to be in cache.
    for (int64_t index = rows - 1; index >= 0; --index) {
      T* row = first + index * stride;
      for_each_vector<T>(width, [=](int64_t i, auto span) HWY_ATTR {
        store(hn::Mul(load(row + i, span), load(factors + i)), row + i, span);
      });
    }
  }

  size_t x_;
  size_t y_;
  int64_t width_;
  Threads threads_;
  SplitItems splits_;
  Scratch<A> peaks_;
  Scratch<A> sums_;
  Scratch<A> spares_;
};

std::unique_ptr<Kernel> make_softmax(const KernelSetup& setup) {
  return make_for_dtype<SoftmaxKernel>(setup);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_softmax);

std::unique_ptr<Kernel> softmax(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_softmax)(setup);
}

}  // namespace jagbench::cpu
#endif
