#pragma once

#include "impl/kernels/cuda/row_runs.cuh"

// What the kernels of causal_conv1d share. The tap of lag k multiplies the row k places earlier.
// The backward pass is the same filter on the item upside down, so there "earlier" rows are later
// ones, and a segment's padding comes first.
namespace jagbench::cuda {

/// The taps that a thread holds at once.
inline constexpr int kHeldTaps = 4;

/// For a filter of more taps than that: y from x, or else grad_x from grad_y.
KernelPtr long_filter(const KernelSetup& setup, bool backward);

/// A count of rows or lags as an int. No filter has a lag as large as the limit.
JAGBENCH_DEVICE int capped(int64_t count) {
  return static_cast<int>(greatest<int64_t>(least<int64_t>(count, kMostInFilter), -kMostInFilter));
}

/// One thread's columns of a segment, row by row in either direction. Rows are counted from the
/// stretch's first.
template <class T>
class Track {
 public:
  JAGBENCH_DEVICE Track(const RowRuns<T>& runs, const Rows& rows, const Stretch& stretch,
                        bool upside_down)
      : first_(rows.data<std::byte>(stretch.segment, upside_down
                                                         ? stretch.length - 1 - stretch.begin
                                                         : stretch.begin) +
               runs.column() * int64_t{sizeof(T)}),
        step_(static_cast<int>(runs.width) * int{sizeof(T)} * (upside_down ? -1 : 1)),
        columns_(runs.columns()),
        lowest_(-capped(stretch.begin)),
        highest_(stretch.rows - 1) {}

  JAGBENCH_DEVICE bool is_whole() const { return step_ % kPackBytes == 0 && is_aligned(first_); }

  /// Rows from `row` on. One before the segment or after the stretch is given the nearest one's
  /// elements, which costs less than a branch.
  template <int kRows, class Whole>
  JAGBENCH_DEVICE void load(Whole /*whole*/, int row, Pack<T>* packs) const {
    const auto nearest = [&](int i) { return data(greatest(least(row + i, highest_), lowest_)); };
    if constexpr (Whole::value) {
      each<kRows>([&](int i) { packs[i] = load_whole<T>(nearest(i)); });
    } else {
      // A row at a time, since each element in flight takes a register. The packs move down, as
      // they can be indexed only by constants.
      each<kRows>([&](int i) { packs[i] = {}; });
#pragma unroll 1
      for (int i = 0; i < kRows; ++i) {
        each<kRows - 1>([&](int k) { packs[k] = packs[k + 1]; });
        packs[kRows - 1] = load_part<T>(nearest(i), columns_);
      }
    }
  }

  /// Does nothing after the stretch.
  JAGBENCH_DEVICE void store(const Floats<kPackOf<T>>& values, int row) const {
    const Pack<T> pack = narrow<T>(values);
    cuda::store(pack, data(row), row <= highest_ ? columns_ : 0);
  }

 private:
  JAGBENCH_DEVICE T* data(int row) const {
    return reinterpret_cast<T*>(first_ + int64_t{row} * step_);
  }

  std::byte* first_;
  int step_;
  int columns_;
  int lowest_;
  int highest_;
};

/// Calls `load_all(whole)`. The branch also keeps the compiler from moving arithmetic, and so a
/// wait, in between the loads.
template <class Load>
JAGBENCH_DEVICE void load_together(bool is_whole, Load load_all) {
  is_whole ? load_all(std::true_type{}) : load_all(std::false_type{});
}

/// One thread's columns of a row and of those before it, or of the taps for them, by lag.
template <class T>
struct Lags {
  using Values = Floats<kPackOf<T>>;

  Values by_lag[kHeldTaps];

  JAGBENCH_DEVICE void push(const Pack<T>& row) {
    each<kHeldTaps - 1>([&](int i) { by_lag[kHeldTaps - 1 - i] = by_lag[kHeldTaps - 2 - i]; });
    by_lag[0] = widen(row);
  }
  /// After the rows before a first one, from the earliest.
  static JAGBENCH_DEVICE Lags after(const Pack<T>* rows) {
    Lags lags{};
    each<kHeldTaps - 1>([&](int i) { lags.push(rows[i]); });
    return lags;
  }

  /// `sums` and the first `reach` rows times their taps. The others are left out, and not
  /// multiplied by 0, since they may be NaN.
  JAGBENCH_DEVICE Values filtered(const Lags& taps, int reach, Values sums) const {
    each<kHeldTaps>([&](int lag) {
      each<kPackOf<T>>([&](int i) {
        if (lag < reach) sums[i] += taps.by_lag[lag][i] * by_lag[lag][i];
      });
    });
    return sums;
  }
};

/// This thread's part of a weight that has `taps`, or zeros if that is over kHeldTaps. The part is
/// contiguous, so it is read in packs and transposed in registers.
template <class T>
JAGBENCH_DEVICE Lags<T> load_taps(const RowRuns<T>& runs, const T* weight, int64_t taps) {
  constexpr int kPack = kPackOf<T>;
  Lags<T> held{};
  each<kHeldTaps>([&](int largest_lag) {
    const int count = largest_lag + 1;
    if (taps != count) return;
    Packs<T, kHeldTaps> part{};
    each<kHeldTaps>([&](int i) {
      if (i < count)
        part.packs[i] =
            load(weight + runs.column() * count + i * kPack, runs.columns() * count - i * kPack);
    });
    each<kHeldTaps * kPack>([&](int i) {
      if (i < count * kPack)
        held.by_lag[largest_lag - i % count][i / count] = part[i / kPack][i % kPack];
    });
  });
  return held;
}

/// Zeros for a null one.
template <class T>
JAGBENCH_DEVICE Floats<kPackOf<T>> load_bias(const RowRuns<T>& runs, const T* bias) {
  return widen(bias != nullptr ? load(bias + runs.column(), runs.columns()) : Pack<T>{});
}

}  // namespace jagbench::cuda
