#include "impl/kernels/cpu/decode_step.h"
#include "impl/kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/decode_step.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// Fetches rows in order, in equal portions. Arithmetic is a small part of decoding, but memory
/// would stand idle through it, and the hardware cannot know where the next page is.
class RowFetch {
 public:
  RowFetch(const KeyRows& rows, int64_t portions)
      : row_(rows.rows),
        end_(rows.rows + (rows.row_bytes > 0 ? rows.count : 0)),
        row_bytes_(rows.row_bytes),
        lines_(ceil_div(rows.count * ceil_div(row_bytes_, kLineBytes),
                        std::max<int64_t>(portions, 1))) {}

  HWY_INLINE void next_portion() {
    for (int64_t line = 0; line < lines_ && row_ < end_; ++line) {
      __builtin_prefetch(*row_ + done_, 0, 2);
      done_ += kLineBytes;
      if (done_ < row_bytes_) continue;
      done_ = 0;
      ++row_;
    }
  }

 private:
  const std::byte* const* row_;
  const std::byte* const* end_;
  int64_t row_bytes_;
  int64_t lines_;
  int64_t done_ = 0;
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

/// Leaves each query's scores in its weights.
template <class A, class Element>
HWY_NOINLINE void score(const Decoding<A>& decoding, const DecodeStep& step) {
  constexpr int kKeys = std::min<int64_t>(4, kLanes<A>);
  constexpr int kFews = kLanes<A> / kKeys;
  const int64_t size = decoding.head_size;
  const int64_t queries = decoding.groups * decoding.queries_a_group;
  RowFetch fetch(step.next_keys, queries * (kDecodeKeys / kKeys));
  for (int64_t group = 0, query = 0; group < decoding.groups; ++group) {
    const int64_t offset = group * step.keys.group_step;
    for (const int64_t end = query + decoding.queries_a_group; query < end; ++query) {
      const A* q = decoding.queries + query * decoding.query_step;
      for (int64_t first = 0; first < kDecodeKeys; first += kLanes<A>) {
        Vec<A> fews[kFews];
        for (int few = 0; few < kFews; ++few) {
          fetch.next_portion();
          const std::byte* const* rows = step.keys.rows + first + few * kKeys;
          Vec<A> dots[kKeys];
          unrolled<kKeys>([&](auto k) HWY_ATTR { dots[k] = splat<A>(0); });
          for_each_vector<A>(size, [&](int64_t i, auto span) HWY_ATTR {
            const Vec<A> part = load(q + i);
            unrolled<kKeys>([&](auto k) HWY_ATTR {
              dots[k] = hn::MulAdd(part, load_at<A, Element>(rows[k] + offset, i, span), dots[k]);
            });
          });
          fews[few] = sum_of_each<A, kKeys>(dots);
        }
        store(sum_of_each<A, kFews>(fews), decoding.weights + query * kDecodeKeys + first);
      }
    }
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

constexpr int kStripVectors = kVectorRegisters / 8;

/// For kQueries queries of one group, which share each load of a value.
template <int kQueries, class A, class Element>
HWY_NOINLINE void add_values(const Decoding<A>& decoding, const KeyRows& values, int64_t group,
                             int64_t query, RowFetch& shared_fetch) {
  const int64_t offset = group * values.group_step;
  const int64_t step = decoding.result_step;
  const A* weights = decoding.weights + query * kDecodeKeys;
  RowFetch fetch = shared_fetch;
  for_each_strip<A, kStripVectors>(
      decoding.value_size, [&](int64_t column, auto vectors, auto span) HWY_ATTR {
        constexpr int kVectors = decltype(vectors)::value;
        Vec<A> sums[kQueries * kVectors];
        unrolled<kQueries * kVectors>([&](auto i) HWY_ATTR { sums[i] = splat<A>(0); });
        for (int64_t key = 0; key < values.count; ++key) {
          if (key % 4 == 0) fetch.next_portion();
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
  shared_fetch = fetch;
}

template <class A, class Element>
void attend(const Decoding<A>& decoding, const DecodeStep& step) {
  score<A, Element>(decoding, step);
  weigh(decoding);
  const int64_t queries = decoding.queries_a_group;
  const int64_t strips = ceil_div(decoding.value_size, kStripVectors * kLanes<A>);
  RowFetch fetch(step.next_values,
                 decoding.groups * (queries / 4 + queries % 4) * strips * (kDecodeKeys / 4));
  for (int64_t group = 0, query = 0; group < decoding.groups; ++group) {
    const int64_t end = query + queries;
    for (; query + 4 <= end; query += 4)
      add_values<4, A, Element>(decoding, step.values, group, query, fetch);
    for (; query < end; ++query)
      add_values<1, A, Element>(decoding, step.values, group, query, fetch);
  }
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
