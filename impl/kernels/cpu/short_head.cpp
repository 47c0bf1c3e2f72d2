#include "impl/kernels/cpu/short_head.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/short_head.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/blocks-inl.h"
#include "impl/kernels/cpu/math-inl.h"
#include "impl/kernels/cpu/products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR

AttendShort make_short_head() { return nullptr; }

#else

using V = Vec<float>;
constexpr int64_t kQueriesAVector = kBlocksAVector;
constexpr int64_t kLine = kLineElements<float>;
/// Sums in a tile, which take three quarters of the registers.
constexpr int kSums = kVectorRegisters * 3 / 4;
constexpr int kMostVectors = kSums / kBlock;

/// Each query's weights for four keys lie together, and then those for the next four keys.
constexpr int64_t kWeightStep = kShortRows * kBlock;

/// For each 48 or so multiply-adds, which is about the rate at which items of 10 rows are used up.
HWY_INLINE void fetch_some(NextItem& next) {
  constexpr int kLines = std::max<int>(kLanes<float> / 8, 1);
  if (next.fetched >= next.bytes) return;
  for (const std::byte* operand : next.operands) {
    unrolled<kLines>(
        [&](auto i) { __builtin_prefetch(operand + next.fetched + i * kLineBytes, 0, 2); });
  }
  next.fetched += kLines * kLineBytes;
}

/// In each block, lane i gets the sum of that block of vector i.
HWY_INLINE V sum_of_blocks(const V* four) {
  const Tag<float> tag;
  const auto zipped = [&](V a, V b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(tag, a, b), hn::InterleaveUpper(tag, a, b));
  };
  return zipped(zipped(four[0], four[2]), zipped(four[1], four[3]));
}

/// Gives each lane the result for its whole block.
template <class Combine>
HWY_INLINE V across_block(V value, const Combine& combine) {
  value = combine(value, hn::Shuffle2301(value));
  return combine(value, hn::Shuffle1032(value));
}

/// Leaves the unscaled scores of kVectors vectors of queries in `weights`. Queries and keys beyond
/// the last repeat it.
template <int kVectors>
HWY_NOINLINE HWY_FLATTEN void score(const ShortHead& head, int64_t first_query, float* weights,
                                    NextItem& next) {
  const int64_t size = round_up(head.head_size, kLine);
  HWY_ALIGN float queries[kShortHeadSize / kBlock * kVectors * kLanes<float>];
  for (int vector = 0; vector < kVectors; ++vector) {
    const float* rows[kQueriesAVector];
    for (int64_t i = 0; i < kQueriesAVector; ++i) {
      const int64_t query = std::min(first_query + vector * kQueriesAVector + i, head.queries - 1);
      rows[i] = head.q.first + query * head.q.step;
    }
    float* to = queries + vector * kLanes<float>;
    for (int64_t line = 0; line < size; line += kLine) {
      unrolled<kLine / kBlock>([&](auto i) HWY_ATTR {
        store(blocks_of(Tag<float>{}, rows, line + i * kBlock), to);
        to += kVectors * kLanes<float>;
      });
    }
  }
  for (int64_t key = 0; key < head.keys; key += kBlock, weights += kWeightStep) {
    const float* keys[kBlock];
    unrolled<kBlock>(
        [&](auto i) { keys[i] = head.k.first + std::min(key + i, head.keys - 1) * head.k.step; });
    V sums[kVectors * kBlock];
    unrolled<kVectors * kBlock>([&](auto i) HWY_ATTR { sums[i] = splat<float>(0); });
    const float* from = queries;
    for (int64_t line = 0; line < size; line += kLine) {
      // Or GCC steps each key's pointer instead of this one index.
      asm("" : "+r"(line));
      fetch_some(next);
      unrolled<kLine / kBlock>([&](auto step) HWY_ATTR {
        V own[kVectors];
        unrolled<kVectors>([&](auto v) HWY_ATTR { own[v] = load(from + v * kLanes<float>); });
        from += kVectors * kLanes<float>;
        unrolled<kBlock>([&](auto i) HWY_ATTR {
          const V block = hn::LoadDup128(Tag<float>{}, keys[i] + line + step * kBlock);
          unrolled<kVectors>([&](auto v) HWY_ATTR {
            sums[v * kBlock + i] = add_products<false>(own[v], block, sums[v * kBlock + i]);
          });
        });
      });
    }
    unrolled<kVectors>([&](auto v) HWY_ATTR {
      store(sum_of_blocks(sums + v * kBlock), weights + v * kLanes<float>);
    });
  }
}

/// Leaves the probabilities of those queries in `weights`, or zeros for one that sees no key.
template <int kVectors>
HWY_NOINLINE HWY_FLATTEN void weigh_queries(const ShortHead& head, int64_t first_query,
                                            float* weights, NextItem& next) {
  weights += first_query * kBlock;
  score<kVectors>(head, first_query, weights, next);
  const float* end = weights + ceil_div(head.keys, kBlock) * kWeightStep;
  const auto for_each_score = [&](const auto& visit) HWY_ATTR {
    for (float* at = weights; at < end; at += kWeightStep)
      unrolled<kVectors>([&](auto v) HWY_ATTR { visit(v, at + v * kLanes<float>); });
  };
  V peaks[kVectors];
  V totals[kVectors];
  // A finite start, so that nothing takes -inf from -inf. A NaN may be dropped here, and still
  // reaches the total.
  unrolled<kVectors>([&](auto v) HWY_ATTR {
    peaks[v] = splat<float>(std::numeric_limits<float>::lowest());
    totals[v] = splat<float>(0);
  });
  HWY_ALIGN static constexpr float kPlaces[] = {0, 1, 2, 3};
  V places = hn::LoadDup128(Tag<float>{}, kPlaces);
  const V scale = hn::Set(Tag<float>{}, head.scale);
  const float* first_seen = head.first_seen + first_query * kBlock;
  const float* end_seen = head.end_seen + first_query * kBlock;
  for_each_score([&](auto v, float* at) HWY_ATTR {
    const auto seen = hn::And(hn::Ge(places, load(first_seen + v * kLanes<float>)),
                              hn::Lt(places, load(end_seen + v * kLanes<float>)));
    const V scaled = hn::IfThenElse(seen, hn::Mul(load(at), scale), splat<float>(-HUGE_VAL));
    store(scaled, at);
    peaks[v] = hn::Max(peaks[v], scaled);
    if (v == kVectors - 1) places = hn::Add(places, splat<float>(kBlock));
  });
  unrolled<kVectors>([&](auto v) HWY_ATTR {
    peaks[v] = across_block(peaks[v], [](V a, V b) HWY_ATTR { return hn::Max(a, b); });
  });
  for_each_score([&](auto v, float* at) HWY_ATTR {
    const V weight = exp_without_overflow(hn::Sub(load(at), peaks[v]));
    store(weight, at);
    totals[v] = hn::Add(totals[v], weight);
  });
  unrolled<kVectors>([&](auto v) HWY_ATTR {
    const V total = across_block(totals[v], [](V a, V b) HWY_ATTR { return hn::Add(a, b); });
    totals[v] = hn::IfThenZeroElse(hn::Eq(total, splat<float>(0)), hn::Div(splat<float>(1), total));
  });
  for_each_score([&](auto v, float* at) HWY_ATTR { store(hn::Mul(load(at), totals[v]), at); });
}

/// kRows rows of y, in strips of kVectors vectors that cover columns [first, end).
template <int kRows, int kVectors>
HWY_NOINLINE HWY_FLATTEN void sum_values(const ShortHead& head, const float* all_weights,
                                         int64_t first_query, int64_t first, int64_t end,
                                         NextItem& next) {
  const ShortHead::Rows v = head.v;
  const ShortHead::Rows y = head.y;
  const int64_t keys = head.keys;
  for (int64_t column = first; column < end; column += kVectors * kLanes<float>) {
    V sums[kRows * kVectors];
    unrolled<kRows * kVectors>([&](auto i) HWY_ATTR { sums[i] = splat<float>(0); });
    const float* weights = all_weights + first_query * kBlock;
    const float* values = v.first + column;
    const auto add = [&](int64_t place) HWY_ATTR {
      V row[kVectors];
      unrolled<kVectors>([&](auto i) HWY_ATTR { row[i] = load(values + i * kLanes<float>); });
      unrolled<kRows>([&](auto r) HWY_ATTR {
        const V weight = hn::Set(Tag<float>{}, weights[r * kBlock + place]);
        unrolled<kVectors>([&](auto i) HWY_ATTR {
          sums[r * kVectors + i] = add_products<false>(weight, row[i], sums[r * kVectors + i]);
        });
      });
      values += v.step;
    };
    for (int64_t left = keys; left >= kBlock; left -= kBlock, weights += kWeightStep) {
      fetch_some(next);
      unrolled<kBlock>(add);
    }
#pragma GCC unroll 1
    for (int64_t place = 0; place < keys % kBlock; ++place) add(place);
    float* to = y.first + first_query * y.step + column;
    unrolled<kRows>([&](auto r) HWY_ATTR {
      unrolled<kVectors>([&](auto i)
                             HWY_ATTR { store(sums[r * kVectors + i], to + i * kLanes<float>); });
      to += y.step;
    });
  }
}

/// Calls `visit(first, size)` for the fewest even parts of `count`. The size is a constant.
template <int kMost, class Visit>
HWY_INLINE void for_each_even_part(int64_t count, const Visit& visit) {
  for (int64_t first = 0, size = 0; first < count; first += size) {
    const int64_t left = count - first;
    size = left >= 2 * kMost ? kMost : left > kMost ? (left + 1) / 2 : left;
    unrolled<kMost>([&](auto i) HWY_ATTR {
      if (size == i + 1) visit(first, Count<i + 1>{});
    });
  }
}

void attend_short(const ShortHead& head, NextItem& next) {
  HWY_ALIGN float weights[kShortRows / kBlock * kWeightStep];
  for_each_even_part<kMostVectors>(
      ceil_div(head.queries, kQueriesAVector), [&](int64_t first, auto vectors) HWY_ATTR {
        weigh_queries<decltype(vectors)::value>(head, first * kQueriesAVector, weights, next);
      });
  int64_t column = 0;
  const auto while_there_are = [&](auto vectors) HWY_ATTR {
    constexpr int kVectors = decltype(vectors)::value;
    constexpr int64_t kStrip = kVectors * kLanes<float>;
    const int64_t end =
        column + (round_up(head.value_size, kLanes<float>) - column) / kStrip * kStrip;
    if (end == column) return;
    for_each_even_part<6>(head.queries, [&](int64_t first, auto rows) HWY_ATTR {
      sum_values<decltype(rows)::value, kVectors>(head, weights, first, column, end, next);
    });
    column = end;
  };
  if constexpr (kSums / 6 > 2) while_there_are(Count<kSums / 6>{});
  while_there_are(Count<2>{});
  while_there_are(Count<1>{});
}

AttendShort make_short_head() { return attend_short; }

#endif

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_short_head);

AttendShort short_head_routine() { return HWY_DYNAMIC_DISPATCH(make_short_head)(); }

}  // namespace jagbench::cpu
#endif
