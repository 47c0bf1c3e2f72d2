// Compiled once for each instruction set, hence the toggling guard.
#if defined(JAGBENCH_COLUMNS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGBENCH_COLUMNS_INL_H
#undef JAGBENCH_COLUMNS_INL_H
#else
#define JAGBENCH_COLUMNS_INL_H
#endif

#include <algorithm>
#include <cmath>

#include "impl/kernels/cpu/math-inl.h"

// Folding an item's rows into one, column by column: the heart of the reductions and of softmax.
HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {

struct SumFold {
  static constexpr double kIdentity = 0;
  template <class V>
  static HWY_INLINE V combine(V running, V next) {
    return hn::Add(running, next);
  }
};

struct MaxFold {
  static constexpr double kIdentity = -HUGE_VAL;
  template <class V>
  static HWY_INLINE V combine(V running, V next) {
    return max_keeping_nan(running, next);
  }
};

/// One row of an item. A masked row is loaded like any other, and then replaced.
template <class T, bool kMasked>
class Row {
 public:
  HWY_INLINE Row(const T* data, const uint8_t* mask, int64_t row) : data_(data) {
    if constexpr (kMasked) {
      const hn::RebindToSigned<Tag<T>> ints;
      real_ = hn::MaskFromVec(hn::BitCast(Tag<T>{}, hn::Set(ints, -int{mask[row]})));
    }
  }

  template <class Span>
  HWY_INLINE Vec<T> read(int64_t column, Span span, double if_padding) const {
    const Vec<T> value = load(data_ + column, span);
    if constexpr (kMasked) return hn::IfThenElse(real_, value, splat<T>(if_padding));
    return value;
  }

 private:
  const T* data_;
  hn::Mask<Tag<T>> real_{};
};

/// Consecutive rows of one item.
template <class T, bool kMasked>
struct Rows {
  const T* data;
  const uint8_t* mask;
  int64_t count;
  int64_t width;

  HWY_INLINE Row<T, kMasked> operator[](int64_t row) const {
    return {data + row * width, mask, row};
  }
};

/// total[c] = combine(total[c], other[c]), for workspace rows.
template <class Fold, class A>
HWY_INLINE void combine_into(A* total, const A* other, int64_t width) {
  for (int64_t column = 0; column < width; column += kLanes<A>) {
    store(Fold::combine(load(total + column), load(other + column)), total + column);
  }
}

/// Folds rows [begin, end) into `result`, which need not be initialised.
template <class Fold, int kStripVectors, class A, class Terms>
HWY_INLINE void fold_tiles(int64_t begin, int64_t end, int64_t width, A* result,
                           const Terms& terms) {
  // Few enough rows at a time that memory is still read nearly in order.
  constexpr int64_t kTileRows = 8;
  int64_t top = begin;
  do {
    const int64_t bottom = std::min(top + kTileRows, end);
    for_each_strip<A, kStripVectors>(width, [&](int64_t column, auto vectors, auto span) HWY_ATTR {
      Vec<A> running[decltype(vectors)::value];
      for (Vec<A>& lanes : running) lanes = splat<A>(Fold::kIdentity);
      for (int64_t row = top; row < bottom; ++row) {
        const auto term = terms(row);
        for (int v = 0; v < vectors; ++v) {
          running[v] = Fold::combine(running[v], term(column + v * kLanes<A>, span));
        }
      }
      for (int v = 0; v < vectors; ++v) {
        A* slot = result + column + v * kLanes<A>;
        store(top == begin ? running[v] : Fold::combine(load(slot), running[v]), slot);
      }
    });
    top = bottom;
  } while (top < end);
}

/// Sets result[c] to the fold, over `rows` rows, of `terms(row)(c, span)`. `result` and `spare` are
/// workspace rows. Long items are folded in about sqrt(rows) chunks, so that a sum's rounding error
/// grows with the root of the length even when every term is the same.
template <class Fold, int kStripVectors, class A, class Terms>
HWY_INLINE void fold_columns(int64_t rows, int64_t width, A* result, A* spare, const Terms& terms) {
  constexpr int64_t kShortRows = 256;
  const int64_t chunk = rows <= kShortRows ? kShortRows : 8 * static_cast<int64_t>(std::sqrt(rows));
  int64_t begin = 0;
  do {
    const int64_t end = std::min(begin + chunk, rows);
    fold_tiles<Fold, kStripVectors>(begin, end, width, begin == 0 ? result : spare, terms);
    if (begin > 0) combine_into<Fold>(result, spare, width);
    begin = end;
  } while (begin < rows);
}

/// Folds the rows' own elements; padding counts as the identity.
template <class Fold, class T, bool kMasked>
HWY_INLINE void fold_rows(Rows<T, kMasked> rows, Acc<T>* result, Acc<T>* spare) {
  fold_columns<Fold, 8>(rows.count, rows.width, result, spare, [rows](int64_t index) HWY_ATTR {
    return [row = rows[index]](int64_t column, auto span)
               HWY_ATTR { return row.read(column, span, Fold::kIdentity); };
  });
}

}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
