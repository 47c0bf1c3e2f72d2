// Compiled once for each instruction set, hence the toggling guard.
#if defined(JAGBENCH_COLUMNS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGBENCH_COLUMNS_INL_H
#undef JAGBENCH_COLUMNS_INL_H
#else
#define JAGBENCH_COLUMNS_INL_H
#endif

#include <algorithm>
#include <cmath>
#include <optional>

#include "impl/kernels/cpu/lookahead.h"
#include "impl/kernels/cpu/math-inl.h"
#include "impl/kernels/cpu/schedule.h"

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

/// Few enough rows at a time that memory is still read nearly in order.
constexpr int64_t kFoldRows = 8;

/// Consecutive rows of one item, or a range of their columns.
template <class T, bool kMasked>
struct Rows {
  const T* data;
  const uint8_t* mask;
  int64_t count;
  int64_t width;
  int64_t stride;

  Rows(const Segments& segments, const Piece& piece, const ColumnRange& columns)
      : data(segments.data<const T>(piece.segment, piece.begin) + columns.first),
        mask(segments.mask_of(piece.segment, piece.begin)),
        count(piece.size()),
        width(columns.count),
        stride(segments.row_bytes / int64_t{sizeof(T)}) {}

  HWY_INLINE Row<T, kMasked> operator[](int64_t row) const {
    return {data + row * stride, mask, row};
  }

  /// A tile ahead of a fold over `first`, which is laid out as these rows are. Very wide rows are
  /// long streams that need no help.
  HWY_INLINE std::optional<Lookahead> lookahead(const T* first) const {
    const int64_t tile_bytes = kFoldRows * width * int64_t{sizeof(T)};
    if (width != stride || tile_bytes > 32768) return std::nullopt;
    return Lookahead(first, std::max<int64_t>(tile_bytes, 2048));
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
template <class Fold, int kStripVectors, class T, class A, class Terms, class Copy>
HWY_INLINE void fold_tiles(int64_t begin, int64_t end, int64_t width, A* result, const Terms& terms,
                           std::optional<Lookahead>& ahead, Copy copy, int64_t stride) {
  int64_t top = begin;
  do {
    const int64_t bottom = std::min(top + kFoldRows, end);
    for_each_strip<A, kStripVectors>(width, [&](int64_t column, auto vectors, auto span) HWY_ATTR {
      Vec<A> running[decltype(vectors)::value];
      for (Vec<A>& lanes : running) lanes = splat<A>(Fold::kIdentity);
      for (int64_t row = top; row < bottom; ++row) {
        const auto term = terms(row);
        if (ahead) ahead->advance(vectors * kLanes<T> * int64_t{sizeof(T)});
        Vec<A> next[decltype(vectors)::value];
        for (int v = 0; v < vectors; ++v) next[v] = term(column + v * kLanes<A>, span);
        for (int v = 0; v < vectors; ++v) {
          running[v] = Fold::combine(running[v], next[v]);
          if constexpr (!std::is_null_pointer_v<Copy>)
            store(next[v], copy + row * stride + column + v * kLanes<A>, span);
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
/// workspace rows. Unless `copy` is nullptr, the terms are also stored there, rows `stride` apart.
/// Long items are folded in about sqrt(rows) chunks, so that a sum's rounding error grows with the
/// root of the length even when every term is the same.
template <class Fold, int kStripVectors, class T, class A, class Terms, class Copy>
HWY_INLINE void fold_columns(int64_t rows, int64_t width, A* result, A* spare,
                             std::optional<Lookahead> ahead, Copy copy, int64_t stride,
                             const Terms& terms) {
  constexpr int64_t kShortRows = 256;
  const int64_t chunk = rows <= kShortRows ? kShortRows : 8 * static_cast<int64_t>(std::sqrt(rows));
  int64_t begin = 0;
  do {
    const int64_t end = std::min(begin + chunk, rows);
    fold_tiles<Fold, kStripVectors, T>(begin, end, width, begin == 0 ? result : spare, terms, ahead,
                                       copy, stride);
    if (begin > 0) combine_into<Fold>(result, spare, width);
    begin = end;
  } while (begin < rows);
}

/// Folds the rows' own elements; padding counts as the identity.
template <class Fold, class T, bool kMasked>
HWY_INLINE void fold_rows(Rows<T, kMasked> rows, Acc<T>* result, Acc<T>* spare) {
  fold_columns<Fold, 8, T>(rows.count, rows.width, result, spare, rows.lookahead(rows.data),
                           nullptr, 0, [rows](int64_t index) HWY_ATTR {
                             return [row = rows[index]](int64_t column, auto span) HWY_ATTR {
                               return row.read(column, span, Fold::kIdentity);
                             };
                           });
}

}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
