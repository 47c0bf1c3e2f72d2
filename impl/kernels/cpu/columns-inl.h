// Compiled once for each instruction set, hence the toggling guard.
#if defined(JAGBENCH_COLUMNS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGBENCH_COLUMNS_INL_H
#undef JAGBENCH_COLUMNS_INL_H
#else
#define JAGBENCH_COLUMNS_INL_H
#endif

#include <algorithm>
#include <cmath>

#include "impl/kernels/cpu/lookahead.h"
#include "impl/kernels/cpu/math-inl.h"
#include "impl/kernels/cpu/row_io.h"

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

/// Whether a row is real. A masked row is computed like any other, and then replaced.
template <class A, bool kMasked>
class RowMask {
 public:
  HWY_INLINE RowMask(const uint8_t* mask, int64_t row) {
    if constexpr (kMasked) {
      const hn::RebindToSigned<Tag<A>> ints;
      real_ = hn::MaskFromVec(hn::BitCast(Tag<A>{}, hn::Set(ints, -int{mask[row]})));
    }
  }

  HWY_INLINE Vec<A> select(Vec<A> value, double if_padding) const {
    if constexpr (kMasked) return hn::IfThenElse(real_, value, splat<A>(if_padding));
    return value;
  }

 private:
  hn::Mask<Tag<A>> real_{};
};

/// Few enough rows at a time that memory is still read nearly in order.
constexpr int64_t kFoldRows = 8;

/// Rows to fold: a chunk in contiguous arrays.
template <class A>
struct Chunk {
  int64_t rows;
  int64_t width;
  const uint8_t* mask;
  /// The array that comes from memory, if one does: the fold fetches it ahead.
  const A* streamed;
  /// If the fold keeps its terms, where.
  A* terms = nullptr;
};

/// Where a chunk's fold goes, and whether that holds nothing yet.
template <class A>
struct FoldTarget {
  A* row;
  bool fresh;
};

template <class Fold, int kStripVectors, bool kKeepTerms, bool kMasked, class A, class Term>
HWY_NOINLINE void fold_tiles(const Chunk<A> chunk, FoldTarget<A> into, const Term term) {
  const int64_t width = chunk.width;
  // Very wide rows are long streams that need no help.
  const int64_t tile_bytes = kFoldRows * width * int64_t{sizeof(A)};
  const bool fetch = chunk.streamed != nullptr && tile_bytes <= 32768;
  Lookahead ahead(chunk.streamed, std::max<int64_t>(tile_bytes, 2048));
  for (int64_t top = 0; top < chunk.rows; top += kFoldRows, into.fresh = false) {
    const int64_t bottom = std::min(top + kFoldRows, chunk.rows);
    for_each_strip<A, kStripVectors>(width, [&](int64_t column, auto vectors, auto span) HWY_ATTR {
      constexpr int kVectors = decltype(vectors)::value;
      Vec<A> running[kVectors];
      for (Vec<A>& lanes : running) lanes = splat<A>(Fold::kIdentity);
      for (int64_t row = top; row < bottom; ++row) {
        const RowMask<A, kMasked> mask(chunk.mask, row);
        if (fetch) ahead.advance(kVectors * kLanes<A> * int64_t{sizeof(A)});
        // All are computed before any is stored, so that their chains can be interleaved.
        Vec<A> next[kVectors];
        for (int v = 0; v < kVectors; ++v) {
          const int64_t at = column + v * kLanes<A>;
          next[v] = mask.select(term(row * width + at, at, span), Fold::kIdentity);
        }
        for (int v = 0; v < kVectors; ++v) {
          running[v] = Fold::combine(running[v], next[v]);
          if constexpr (kKeepTerms)
            store(next[v], chunk.terms + row * width + column + v * kLanes<A>, span);
        }
      }
      for (int v = 0; v < kVectors; ++v) {
        A* slot = into.row + column + v * kLanes<A>;
        store(into.fresh ? running[v] : Fold::combine(load(slot), running[v]), slot);
      }
    });
  }
}

/// Folds rows from four parts of a chunk, a cache line of each in turn and with no prefetches. The
/// CPU's own prefetcher then follows four streams, which keeps more lines in flight than one.
template <class Fold, bool kMasked, class A>
HWY_NOINLINE void fold_streams(const Chunk<A> chunk, const FoldTarget<A> into) {
  constexpr int kLineVectors = std::min<int64_t>(kLineElements<A> / kLanes<A>, 4);
  const int64_t width = chunk.width;
  if (into.fresh)
    std::fill_n(into.row, round_up(width, kLanes<A>), static_cast<A>(Fold::kIdentity));
  const auto fold_rows = [&](auto streams, int64_t first, int64_t apart) HWY_ATTR {
    for_each_strip<A, kLineVectors>(width, [&](int64_t column, auto vectors, auto span) HWY_ATTR {
      unrolled<decltype(vectors)::value>([&](auto v) HWY_ATTR {
        const int64_t at = column + v * kLanes<A>;
        Vec<A> running = load(into.row + at);
        unrolled<decltype(streams)::value>([&](auto stream) HWY_ATTR {
          const int64_t row = first + stream * apart;
          running = Fold::combine(
              running, RowMask<A, kMasked>(chunk.mask, row)
                           .select(load(chunk.streamed + row * width + at, span), Fold::kIdentity));
        });
        store(running, into.row + at);
      });
    });
  };
  const int64_t quarter = chunk.rows / 4;
  for (int64_t row = 0; row < quarter; ++row) fold_rows(Count<4>{}, row, quarter);
  for (int64_t row = 4 * quarter; row < chunk.rows; ++row) fold_rows(Count<1>{}, row, 0);
}

/// Folds `term(index in the chunk, column, span)` over a chunk's rows; padding counts as the
/// identity.
template <class Fold, int kStripVectors = 4, bool kKeepTerms = false, class A, class Term>
HWY_INLINE void fold_chunk(const Chunk<A>& chunk, const FoldTarget<A>& into, const Term& term) {
  if (chunk.mask != nullptr)
    return fold_tiles<Fold, kStripVectors, kKeepTerms, true>(chunk, into, term);
  fold_tiles<Fold, kStripVectors, kKeepTerms, false>(chunk, into, term);
}

/// total[c] = combine(total[c], other[c]).
template <class Fold, class A>
HWY_INLINE void combine_into(A* total, const A* other, int64_t width) {
  map_arrays(
      width, total, [](Vec<A> a, Vec<A> b) HWY_ATTR { return Fold::combine(a, b); }, total, other);
}

/// Long items are summed in about sqrt(rows) stretches of this many rows, so that the rounding
/// error grows with the root of the length even when every term is the same.
HWY_INLINE int64_t stretch_rows(int64_t rows) {
  return rows <= 256 ? 256 : 8 * static_cast<int64_t>(std::sqrt(rows));
}

/// Sets `result` to the fold of a piece, calling `fold(chunk, into)` for each of its chunks.
/// `result` and `spare` are workspace rows.
template <class Fold, class A, class FoldChunk>
HWY_INLINE void fold_piece(const RowIO<A>& io, const Piece& piece, A* result, A* spare,
                           const FoldChunk& fold) {
  const int64_t width = io.unit_width();
  if (piece.size() == 0) std::fill_n(result, width, static_cast<A>(Fold::kIdentity));
  const int64_t stretch = stretch_rows(piece.size());
  for (int64_t begin = piece.begin; begin < piece.end; begin += stretch) {
    A* into = begin == piece.begin ? result : spare;
    io.for_each_chunk({piece.segment, begin, std::min(begin + stretch, piece.end), false},
                      [&](const Piece& chunk) HWY_ATTR {
                        fold(chunk, FoldTarget<A>{into, chunk.begin == begin});
                      });
    if (into == spare) combine_into<Fold>(result, spare, width);
  }
}

/// `chunk` of the io, with `streamed` fetched ahead if it is `port`'s own memory.
template <class A>
HWY_INLINE Chunk<A> chunk_of(const RowIO<A>& io, const Piece& chunk, size_t port,
                             const A* streamed) {
  return {chunk.size(), io.unit_width(), io.segments().mask_of(chunk.segment, chunk.begin),
          io.in_place(port) ? streamed : nullptr};
}

/// Folds the elements of the first port.
template <class Fold, class A>
HWY_INLINE void fold_elements(const RowIO<A>& io, int part, const Piece& piece, A* result,
                              A* spare) {
  fold_piece<Fold>(
      io, piece, result, spare, [&](const Piece& chunk, const FoldTarget<A>& into) HWY_ATTR {
        const A* x = io.read(0, part, chunk);
        const Chunk<A> rows = chunk_of(io, chunk, 0, x);
        if (io.folds_streams() && io.in_place(0) && rows.width >= kLineElements<A>) {
          return rows.mask != nullptr ? fold_streams<Fold, true>(rows, into)
                                      : fold_streams<Fold, false>(rows, into);
        }
        fold_chunk<Fold, 8>(rows, into, [x](int64_t i, int64_t /*column*/, auto span) HWY_ATTR {
          return load(x + i, span);
        });
      });
}

/// Calls `visit(index in the chunk, column, span)` for each vector of each of `rows` rows.
template <class A, class Visit>
HWY_INLINE void for_each_row_vector(int64_t rows, int64_t width, const Visit& visit) {
  for (int64_t row = 0; row < rows; ++row) {
    for_each_vector<A>(width, [&](int64_t column, auto span)
                                  HWY_ATTR { visit(row * width + column, column, span); });
  }
}

}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
