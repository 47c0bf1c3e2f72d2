#include "impl/kernels/cpu/gemm.h"

#include "impl/kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/gemm.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// A tile's sums take three quarters of the registers: 12 of 16, or 24 of 32.
constexpr int kPanelVectors = kVectorRegisters * 3 / 4 / kTileRows;
/// About 200 cycles, which is what a line takes to come from memory.
constexpr int64_t kStepsBetweenFetches = 64 / kPanelVectors;

constexpr int64_t kMostBytesInL1 = int64_t{20} << 10;

/// Returns whether there was anything to fetch.
HWY_INLINE bool fetch_some(FetchQueue* upcoming) {
  if (upcoming == nullptr || upcoming->empty()) return false;
  upcoming->fetch_some();
  upcoming->fetch_some();
  return true;
}

/// The sums of kRows rows by kVectors whole vectors, which stay in registers.
template <int kRows, int kVectors, bool kPairs, class T>
struct TileSums {
  HWY_INLINE TileSums() {
    unrolled<kRows * kVectors>([&](auto i) HWY_ATTR { sums[i] = splat<T>(0); });
  }

  /// One step of the depth: element `k` of each left row, times one right row.
  HWY_INLINE void add(const T* const* rows, int64_t k, const T* right) {
    Vec<T> columns[kVectors];
    unrolled<kVectors>([&](auto v) HWY_ATTR { columns[v] = load(right + v * kLanes<T>); });
    unrolled<kRows>([&](auto row) HWY_ATTR {
      // A pair need not be aligned as a float is.
      T element;
      std::memcpy(&element, rows[row] + k, sizeof element);
      const Vec<T> left = hn::Set(Tag<T>{}, element);
      unrolled<kVectors>([&](auto v) HWY_ATTR {
        sums[row * kVectors + v] = add_products<kPairs>(left, columns[v], sums[row * kVectors + v]);
      });
    });
  }

  HWY_INLINE void write(const Product<T>& product, int64_t column, T* const* out) {
    if (product.bias != nullptr) {
      unrolled<kRows * kVectors>([&](auto i) HWY_ATTR {
        sums[i] = hn::Add(sums[i], load(product.bias + column + i % kVectors * kLanes<T>));
      });
    }
    // Read first, since a vector's store may alias anything.
    T* to[kRows];
    unrolled<kRows>([&](auto row) { to[row] = out[row] + product.out_first + column; });
    const auto target = [&](int i) { return to[i / kVectors] + i % kVectors * kLanes<T>; };
    if (product.accumulate)
      unrolled<kRows * kVectors>([&](auto i)
                                     HWY_ATTR { sums[i] = hn::Add(sums[i], load(target(i))); });
    unrolled<kRows * kVectors>([&](auto i) HWY_ATTR { store(sums[i], target(i)); });
  }

  Vec<T> sums[kRows * kVectors];
};

/// Memory that all the tiles of a product fetch between them, some at each step of the depth.
struct Following {
  /// Null for none.
  const std::byte* next = nullptr;
  /// For each row of a tile, at each step.
  int64_t bytes_a_row = 0;
};

/// Columns [first, end).
struct Columns {
  int64_t first;
  int64_t end;
};

/// `tiles` tiles of kRows rows, each by all of `columns`, kVectors whole vectors at a time.
template <int kRows, int kVectors, bool kPairs, class T>
HWY_NOINLINE void multiply_tiles(const T* const* all_rows, int64_t tiles, const Product<T>& product,
                                 Columns columns, T* const* out, Following& following) {
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  const int64_t right_step = product.right_step;
  const int64_t left_step = product.left_step;
  const int64_t end = product.depth * left_step;
  for (; tiles > 0; --tiles, all_rows += kRows, out += kRows) {
    const T* rows[kRows];
    unrolled<kRows>([&](auto row) { rows[row] = all_rows[row] + product.left_first; });
    for (int64_t column = columns.first; column < columns.end; column += kWidth) {
      TileSums<kRows, kVectors, kPairs, T> tile;
      const T* right = product.right + column;
      int64_t k = 0;
      if (following.next != nullptr) {
        const int64_t share = following.bytes_a_row * kRows;
        const std::byte* next = following.next;
        for (; k < end; k += left_step, right += right_step, next += share) {
          for (int64_t line = 0; line < kWidth * int64_t{sizeof(T)}; line += kLineBytes)
            __builtin_prefetch(next + line, 0, 2);
          tile.add(rows, k, right);
        }
        following.next = next;
      }
      while (k < end) {
        const int64_t pause = fetch_some(product.upcoming)
                                  ? std::min(end, k + kStepsBetweenFetches * left_step)
                                  : end;
        for (; k < pause; k += left_step, right += right_step) tile.add(rows, k, right);
      }
      tile.write(product, column, out);
    }
  }
}

/// The same for whole tiles of contiguous left rows and a packed panel. With every step known, the
/// loop has hardly an instruction but its loads and multiply-adds. That matters where another
/// hardware thread shares the core's decoders, as on most rented machines.
template <bool kPairs, class T>
HWY_NOINLINE void multiply_packed_tiles(const T* const* rows, int64_t tiles,
                                        const Product<T>& product, T* const* out) {
  constexpr int64_t kWidth = kPanelVectors * kLanes<T>;
  constexpr int kRun = 4;
  // Four tiles are then enough to fetch a whole panel.
  constexpr int kLines = (kRun * kWidth / kLineElements<T> + 3) / 4;
  const int64_t runs = product.depth / kRun;
  const int64_t fetch_step =
      product.next_panel != nullptr ? kRun * kWidth / std::max<int64_t>(tiles, 4) : 0;
  const T* fetched = product.next_panel != nullptr ? product.next_panel : product.right;
  for (; tiles > 0; --tiles, rows += kTileRows, out += kTileRows) {
    TileSums<kTileRows, kPanelVectors, kPairs, T> tile;
    const T* ends[kTileRows];
    unrolled<kTileRows>([&](auto row) {
      ends[row] = rows[row] + product.left_first + runs * kRun;
      for (int64_t i = 0; i < kWidth; i += kLineElements<T>)
        __builtin_prefetch(out[row] + product.out_first + i);
    });
    const T* right = product.right;
    for (int64_t k = -runs * kRun; k < 0;) {
      const int64_t pause =
          fetch_some(product.upcoming) ? std::min<int64_t>(k + kStepsBetweenFetches, 0) : 0;
      for (; k < pause; k += kRun, right += kRun * kWidth, fetched += fetch_step) {
        // Or GCC steps each row's pointer instead of this one index.
        asm("" : "+r"(k));
        unrolled<kLines>([&](auto i) { __builtin_prefetch(fetched + i * kLineElements<T>, 0, 2); });
        unrolled<kRun>([&](auto i) HWY_ATTR { tile.add(ends, k + i, right + i * kWidth); });
      }
    }
    for (int64_t k = 0; k < product.depth % kRun; ++k) tile.add(ends, k, right + k * kWidth);
    tile.write(product, 0, out);
  }
}

template <int kVectors, bool kPairs, class T>
void multiply_panel(const T* const* rows, int64_t count, const Product<T>& product, Columns columns,
                    T* const* out) {
  Following following;
  if (product.fetch_next) {
    const T* next = product.right + product.depth * (product.right_step + columns.first);
    following = {reinterpret_cast<const std::byte*>(next),
                 ceil_div(kVectors * kLanes<T> * int64_t{sizeof(T)}, count)};
  }
  // Seven or eight rows go as two tiles of three or four: a smaller tile waits on its own sums.
  int64_t tiles = count / kTileRows;
  if (tiles > 0 && (count % kTileRows == 1 || count % kTileRows == 2)) --tiles;
  if (kVectors == kPanelVectors && product.right_step == kVectors * kLanes<T> &&
      product.left_step == 1 && columns.first == 0 && !product.fetch_next) {
    multiply_packed_tiles<kPairs>(rows, tiles, product, out);
  } else {
    multiply_tiles<kTileRows, kVectors, kPairs>(rows, tiles, product, columns, out, following);
  }
  for (int64_t done = tiles * kTileRows, tile = 0; done < count; done += tile) {
    tile = count - done > kTileRows ? 4 : count - done;
    switch (tile) {
      case 1:
        multiply_tiles<1, kVectors, kPairs>(rows + done, 1, product, columns, out + done,
                                            following);
        break;
      case 2:
        multiply_tiles<2, kVectors, kPairs>(rows + done, 1, product, columns, out + done,
                                            following);
        break;
      case 3:
        multiply_tiles<3, kVectors, kPairs>(rows + done, 1, product, columns, out + done,
                                            following);
        break;
      case 4:
        multiply_tiles<4, kVectors, kPairs>(rows + done, 1, product, columns, out + done,
                                            following);
        break;
      default:
        multiply_tiles<5, kVectors, kPairs>(rows + done, 1, product, columns, out + done,
                                            following);
    }
  }
}

/// The last columns, which are fewer than a vector, go through a buffer.
template <bool kPairs, class T>
void multiply_tail(const T* const* rows, int64_t count, const Product<T>& product, int64_t column,
                   T* const* out) {
  HWY_ALIGN T buffer[kBlockRows][kLanes<T>];
  T* buffered[kBlockRows] = {};
  for (int64_t r = 0; r < count; ++r) buffered[r] = buffer[r];
  Product<T> whole = product;
  whole.accumulate = false;
  whole.out_first = -column;
  multiply_panel<1, kPairs>(rows, count, whole, {column, column + kLanes<T>}, buffered);
  const Partial span{product.columns - column};
  for (int64_t r = 0; r < count; ++r) {
    T* to = out[r] + product.out_first + column;
    store(product.accumulate ? hn::Add(load(buffer[r]), load(to, span)) : load(buffer[r]), to,
          span);
  }
}

template <bool kPairs, class T>
void multiply_rows(const T* const* rows, int64_t count, const Product<T>& product, T* const* out) {
  int64_t column = 0;
  if (count == 0) return;
  // A right operand that stays in L1 is passed over whole, which takes fewer calls and writes the
  // output in order.
  const bool whole = product.depth * product.columns * int64_t{sizeof(T)} <= kMostBytesInL1;
  const auto while_there_are = [&](auto vectors) HWY_ATTR {
    constexpr int64_t kWidth = vectors * kLanes<T>;
    while (product.columns - column >= kWidth) {
      const int64_t width = whole ? (product.columns - column) / kWidth * kWidth : kWidth;
      multiply_panel<decltype(vectors)::value, kPairs>(rows, count, product,
                                                       {column, column + width}, out);
      column += width;
    }
  };
  while_there_are(Count<kPanelVectors>{});
  // As two and then one, the last would wait on its own sums.
  if constexpr (kPanelVectors > 3) while_there_are(Count<3>{});
  while_there_are(Count<2>{});
  while_there_are(Count<1>{});
  if (column < product.columns) multiply_tail<kPairs>(rows, count, product, column, out);
}

Routines<Gemm> make_gemm() {
  return {{kLanes<float>, kPanelVectors * kLanes<float>, multiply_rows<false, float>,
           multiplies_pairs() ? multiply_rows<kMayMultiplyPairs, float> : nullptr},
          {kLanes<double>, kPanelVectors * kLanes<double>, multiply_rows<false, double>}};
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_gemm);

Routines<Gemm> gemm_routines() { return HWY_DYNAMIC_DISPATCH(make_gemm)(); }

}  // namespace jagbench::cpu
#endif
