#include "impl/kernels/cpu/decode_step.h"

#include <cmath>
#include <utility>
#include "impl/kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/decode_step.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// What one loop fetches as it goes. Each turn has kLines places among the keys and as many among
/// the values, which are at most a line apart.
template <int kLines>
struct PacedFetch {
  const std::byte* keys;
  const std::byte* values;
  int64_t step;

  HWY_INLINE void turn() {
    for (int i = 0; i < kLines; ++i, keys += step, values += step) {
      __builtin_prefetch(keys, 0, 2);
      __builtin_prefetch(values, 0, 2);
    }
  }
};

/// Hands out rows in order, a stretch of bytes at a time.
class RowStream {
 public:
  explicit RowStream(const KeyRows& rows) : rows_(rows), left_(rows.count * rows.row_bytes) {}

  /// Null if the next `bytes` do not lie together. They have then been fetched at once.
  HWY_INLINE const std::byte* take(int64_t bytes) {
    if (HWY_UNLIKELY(bytes > end_ - at_)) return take_from_later_rows(bytes);
    left_ -= bytes;
    return std::exchange(at_, at_ + bytes);
  }

 private:
  HWY_NOINLINE const std::byte* take_from_later_rows(int64_t bytes) {
    for (int64_t owed = std::min(bytes, left_); owed > 0;) {
      if (at_ == end_) {
        at_ = end_ = rows_.rows[row_];
        while (row_ < rows_.count && rows_.rows[row_] == end_) {
          end_ += rows_.row_bytes;
          ++row_;
        }
      }
      const int64_t some = std::min(owed, end_ - at_);
      const std::byte* first = std::exchange(at_, at_ + some);
      left_ -= some;
      owed -= some;
      if (some == bytes) return first;
      for (int64_t i = 0; i < some; i += kLineBytes) __builtin_prefetch(first + i, 0, 2);
    }
    return nullptr;
  }

  const KeyRows& rows_;
  int64_t left_;
  int64_t row_ = 0;
  const std::byte* at_ = nullptr;
  const std::byte* end_ = nullptr;
};

/// Fetches the next step's keys and values at the pace at which this one's are used. Memory would
/// otherwise stand idle through the arithmetic, and the hardware cannot know where the next page
/// is. On Zen 3, fetching in bursts between the loops is a third slower, and so is taking the keys
/// and the values in turns.
template <class A, class Element>
class StepFetch {
 public:
  StepFetch(const DecodeStep& step, int64_t queries_a_group)
      : keys_(step.next_keys),
        values_(step.next_values),
        query_share_(1.0F / static_cast<float>(queries_a_group)) {}

  /// For a loop that loads kVectors in each of its `turns`, for kQueries of a group's queries.
  template <int kQueries, int kVectors>
  HWY_INLINE auto over(int64_t turns) {
    // Half of what is loaded is made good from each stream.
    constexpr int64_t kBytes = kVectors * kLanes<A> * int64_t{sizeof(Element)} / 2;
    constexpr int kLines = (kBytes + kLineBytes - 1) / kLineBytes;
    constexpr int64_t kStep = kBytes / kLines;
    const auto step = static_cast<int64_t>(std::ceil(kQueries * kStep * query_share_));
    const std::byte* keys = keys_.take(turns * kLines * step);
    const std::byte* values = values_.take(turns * kLines * step);
    if (keys != nullptr || values != nullptr)
      return PacedFetch<kLines>{keys != nullptr ? keys : values, values != nullptr ? values : keys,
                                step};
    const auto* at_hand = reinterpret_cast<const std::byte*>(this);
    return PacedFetch<kLines>{at_hand, at_hand, 0};
  }

 private:
  RowStream keys_;
  RowStream values_;
  /// A group's queries load the same rows, and share the fetching of the next.
  float query_share_;
};

/// An Element is an A, or the bits of a bf16.
template <class A, class Element, class Span>
HWY_INLINE Vec<A> load_at(const std::byte* head, int64_t column, Span span) {
  const Element* from = reinterpret_cast<const Element*>(head) + column;
  if constexpr (std::is_same_v<Element, A>) {
    return load(from, span);
  } else {
    return load_bf16(from, span);
  }
}

/// Leaves the scores of kQueries queries of one group in their weights. They share each load of a
/// key.
template <int kQueries, class A, class Element>
HWY_NOINLINE void score(const Decoding<A>& decoding, const KeyRows& keys, int64_t group,
                        int64_t query, StepFetch<A, Element>& next) {
  constexpr int kKeys = std::min<int64_t>({4, kLanes<A>, kVectorRegisters / 2 / kQueries});
  constexpr int kFews = kLanes<A> / kKeys;
  const int64_t offset = group * keys.group_step;
  const int64_t step = decoding.query_step;
  const A* q = decoding.queries + query * step;
  for (int64_t first = 0; first < kDecodeKeys; first += kLanes<A>) {
    Vec<A> fews[kQueries][kFews];
    for (int few = 0; few < kFews; ++few) {
      if (first + few * kKeys >= keys.count) {
        for (auto& each : fews) each[few] = splat<A>(0);
        continue;
      }
      const std::byte* const* rows = keys.rows + first + few * kKeys;
      auto fetch =
          next.template over<kQueries, kKeys>((decoding.head_size + kLanes<A> - 1) / kLanes<A>);
      Vec<A> dots[kQueries * kKeys];
      unrolled<kQueries * kKeys>([&](auto i) HWY_ATTR { dots[i] = splat<A>(0); });
      for_each_vector<A>(decoding.head_size, [&](int64_t column, auto span) HWY_ATTR {
        fetch.turn();
        Vec<A> parts[kKeys];
        unrolled<kKeys>([&](auto k) HWY_ATTR {
          parts[k] = load_at<A, Element>(rows[k] + offset, column, span);
        });
        unrolled<kQueries * kKeys>([&](auto i) HWY_ATTR {
          dots[i] = hn::MulAdd(load(q + i / kKeys * step + column), parts[i % kKeys], dots[i]);
        });
      });
      unrolled<kQueries>([&](auto i)
                             HWY_ATTR { fews[i][few] = sum_of_each<A, kKeys>(dots + i * kKeys); });
    }
    for (int i = 0; i < kQueries; ++i)
      store(sum_of_each<A, kFews>(fews[i]), decoding.weights + (query + i) * kDecodeKeys + first);
  }
}

template <class A>
HWY_NOINLINE void weigh(const Decoding<A>& decoding) {
  using V = Vec<A>;
  constexpr int kVectors = kDecodeKeys / kLanes<A>;
  const Tag<A> tag;
  const int64_t queries = decoding.groups * decoding.queries_a_group;
  for (int64_t query = 0, row = 0; query < queries; ++query) {
    A* weights = decoding.weights + query * kDecodeKeys;
    const V old_peak = hn::Set(tag, decoding.peaks[query]);
    V peak = old_peak;
    V scores[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      const V key = hn::Iota(tag, static_cast<A>(v * kLanes<A>));
      const auto seen = hn::And(hn::Ge(key, hn::Set(tag, decoding.seen[2 * row])),
                                hn::Lt(key, hn::Set(tag, decoding.seen[2 * row + 1])));
      scores[v] =
          hn::IfThenElse(seen, hn::Mul(load(weights + v * kLanes<A>), hn::Set(tag, decoding.scale)),
                         splat<A>(-HUGE_VAL));
      // This may drop a NaN, which still reaches the total.
      peak = hn::Max(peak, scores[v]);
    }
    peak = hn::MaxOfLanes(tag, peak);
    V total = splat<A>(0);
    for (int v = 0; v < kVectors; ++v) {
      const V weight = exp_without_overflow(hn::Sub(scores[v], peak));
      store(weight, weights + v * kLanes<A>);
      total = hn::Add(total, weight);
    }
    // Far into a long item, a peak seldom moves.
    const A decay = hn::GetLane(peak) == decoding.peaks[query]
                        ? 1
                        : hn::GetLane(exp_without_overflow(hn::Sub(old_peak, peak)));
    decoding.decays[query] = decay;
    decoding.peaks[query] = hn::GetLane(peak);
    decoding.totals[query] = decoding.totals[query] * decay + sum_of_lanes(total);
    row = row + 1 < decoding.rows ? row + 1 : 0;
  }
}

/// For kQueries queries of one group, which share each load of a value.
template <int kQueries, class A, class Element>
HWY_NOINLINE void add_values(const Decoding<A>& decoding, const KeyRows& values, int64_t group,
                             int64_t query, StepFetch<A, Element>& next) {
  const int64_t offset = group * values.group_step;
  const int64_t step = decoding.result_step;
  const A* weights = decoding.weights + query * kDecodeKeys;
  for_each_strip<A, std::min(kVectorRegisters / 2 / kQueries, 4)>(
      decoding.value_size, [&](int64_t column, auto vectors, auto span) HWY_ATTR {
        constexpr int kVectors = decltype(vectors)::value;
        auto fetch = next.template over<kQueries, kVectors>(values.count);
        Vec<A> sums[kQueries * kVectors];
        unrolled<kQueries * kVectors>([&](auto i) HWY_ATTR { sums[i] = splat<A>(0); });
        for (int64_t key = 0; key < values.count; ++key) {
          fetch.turn();
          Vec<A> parts[kVectors];
          unrolled<kVectors>([&](auto v) HWY_ATTR {
            parts[v] = load_at<A, Element>(values.rows[key] + offset, column + v * kLanes<A>, span);
          });
          unrolled<kQueries * kVectors>([&](auto i) HWY_ATTR {
            sums[i] = hn::MulAdd(hn::Set(Tag<A>{}, weights[i / kVectors * kDecodeKeys + key]),
                                 parts[i % kVectors], sums[i]);
          });
        }
        unrolled<kQueries * kVectors>([&](auto i) HWY_ATTR {
          A* result =
              decoding.results + (query + i / kVectors) * step + column + i % kVectors * kLanes<A>;
          store(hn::MulAdd(load(result), hn::Set(Tag<A>{}, decoding.decays[query + i / kVectors]),
                           sums[i]),
                result);
        });
      });
}

/// Calls `visit(count, group, first query)` for a few queries of a group at a time.
template <class A, class Visit>
HWY_INLINE void for_each_few_queries(const Decoding<A>& decoding, const Visit& visit) {
  for (int64_t group = 0, query = 0; group < decoding.groups; ++group) {
    const int64_t end = query + decoding.queries_a_group;
    for (; query + 4 <= end; query += 4) visit(Count<4>{}, group, query);
    for (; query + 2 <= end; query += 2) visit(Count<2>{}, group, query);
    for (; query < end; ++query) visit(Count<1>{}, group, query);
  }
}

template <class A, class Element>
void attend(const Decoding<A>& decoding, const DecodeStep& step) {
  StepFetch<A, Element> fetch(step, decoding.queries_a_group);
  for_each_few_queries(decoding, [&](auto count, int64_t group, int64_t query) HWY_ATTR {
    score<decltype(count)::value, A, Element>(decoding, step.keys, group, query, fetch);
  });
  weigh(decoding);
  for_each_few_queries(decoding, [&](auto count, int64_t group, int64_t query) HWY_ATTR {
    add_values<decltype(count)::value, A, Element>(decoding, step.values, group, query, fetch);
  });
}

Routines<DecodeRoutines> make_decode_routines() {
  return {{attend<float, float>, attend<float, uint16_t>}, {attend<double, double>}};
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_decode_routines);

Routines<DecodeRoutines> decode_routines() { return HWY_DYNAMIC_DISPATCH(make_decode_routines)(); }

}  // namespace jagbench::cpu
#endif
