#include "impl/kernels/cpu/attention_scores.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/attention_scores.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// Keys at a time, so that their long chains can be interleaved.
constexpr int kTogether = 4;

/// Calls `visit(first key, count)`; the count is a constant.
template <class Visit>
HWY_INLINE void for_each_few_keys(int64_t keys, const Visit& visit) {
  int64_t key = 0;
  for (; key + kTogether <= keys; key += kTogether) visit(key, Count<kTogether>{});
  for (; key < keys; ++key) visit(key, Count<1>{});
}

template <bool kMasked, bool kCausal, bool kBlocks = false, class A>
HWY_INLINE Vec<A> scale_and_hide(const ScoreTile<A> tile, int64_t column) {
  using V = Vec<A>;
  const V hidden = splat<A>(-HUGE_VAL);
  const V scale = hn::Set(Tag<A>{}, tile.scale);
  V to_see = kCausal ? load(tile.visible + column) : hidden;
  // `to_see` counts down, and has fallen to this at the first key of the query's block.
  const V in_block = kBlocks ? hn::Sub(to_see, load(tile.hidden_first + column)) : hidden;
  V peaks[kTogether] = {hidden, hidden, hidden, hidden};
  for_each_few_keys(tile.keys, [&](int64_t key, auto count) HWY_ATTR {
    for (int i = 0; i < count; ++i) {
      A* at = tile.scores + (key + i) * kStripQueries + column;
      V score =
          RowMask<A, kMasked>(tile.key_mask, key + i).select(hn::Mul(load(at), scale), -HUGE_VAL);
      if constexpr (kBlocks) score = hn::IfThenElse(hn::Le(to_see, in_block), score, hidden);
      if constexpr (kCausal) {
        score = hn::IfThenElse(hn::Gt(to_see, splat<A>(0)), score, hidden);
        to_see = hn::Sub(to_see, splat<A>(1));
      }
      store(score, at);
      peaks[i] = hn::Max(peaks[i], score);
    }
  });
  return hn::Max(hn::Max(peaks[0], peaks[1]), hn::Max(peaks[2], peaks[3]));
}

/// Scales one vector of columns, makes hidden scores -inf, and returns the largest. That may drop a
/// NaN, which still reaches the total.
template <class A>
HWY_NOINLINE Vec<A> prepare(const ScoreTile<A>& tile, int64_t column) {
  if (tile.hidden_first != nullptr) return scale_and_hide<false, true, true>(tile, column);
  if (tile.key_mask != nullptr) {
    return tile.visible != nullptr ? scale_and_hide<true, true>(tile, column)
                                   : scale_and_hide<true, false>(tile, column);
  }
  return tile.visible != nullptr ? scale_and_hide<false, true>(tile, column)
                                 : scale_and_hide<false, false>(tile, column);
}

template <class A>
void weigh(const ScoreTile<A>& tile, const RunningSoftmax<A>& softmax, A* decay) {
  using V = Vec<A>;
  for (int64_t column = 0; column < tile.queries; column += kLanes<A>) {
    const V old_peak = load(softmax.peak + column);
    const V peak = hn::Max(old_peak, prepare(tile, column));
    A* scores = tile.scores + column;
    V total = splat<A>(0);
    for_each_few_keys(tile.keys, [&](int64_t key, auto count) HWY_ATTR {
      V weights[decltype(count)::value];
      for (int i = 0; i < count; ++i)
        weights[i] = exp_without_overflow(hn::Sub(load(scores + (key + i) * kStripQueries), peak));
      for (int i = 0; i < count; ++i) {
        store(weights[i], scores + (key + i) * kStripQueries);
        total = hn::Add(total, weights[i]);
      }
    });
    const V shrunk = exp_without_overflow(hn::Sub(old_peak, peak));
    store(shrunk, decay + column);
    store(peak, softmax.peak + column);
    store(hn::MulAdd(load(softmax.total + column), shrunk, total), softmax.total + column);
  }
}

template <class A>
void differentiate(const ScoreTile<A>& tile, const RunningSoftmax<A>& softmax, const A* dots,
                   A* gradients) {
  using V = Vec<A>;
  for (int64_t column = 0; column < tile.queries; column += kLanes<A>) {
    prepare(tile, column);
    const V peak = load(softmax.peak + column);
    const V share = load(softmax.total + column);
    const V dot = load(dots + column);
    const V scale = hn::Set(Tag<A>{}, tile.scale);
    A* scores = tile.scores + column;
    for_each_few_keys(tile.keys, [&](int64_t key, auto count) HWY_ATTR {
      V weights[decltype(count)::value];
      for (int i = 0; i < count; ++i)
        weights[i] = exp_without_overflow(hn::Sub(load(scores + (key + i) * kStripQueries), peak));
      for (int i = 0; i < count; ++i) {
        const V probability = hn::Mul(weights[i], share);
        A* gradient = gradients + (key + i) * kStripQueries + column;
        store(probability, scores + (key + i) * kStripQueries);
        store(hn::Mul(hn::Mul(probability, scale), hn::Sub(load(gradient), dot)), gradient);
      }
    });
  }
}

template <class A>
void scale_rows(A* rows, int64_t step, int64_t count, int64_t columns, const A* factors) {
  for (int64_t row = 0; row < count; ++row, rows += step) {
    const Vec<A> factor = hn::Set(Tag<A>{}, factors[row]);
    // Far into a long item, a peak seldom moves.
    if (factors[row] == 1) continue;
    for (A* line = rows; line < rows + columns; line += kLineElements<A>) {
      for (int64_t i = 0; i < kLineElements<A>; i += kLanes<A>)
        store(hn::Mul(load(line + i), factor), line + i);
    }
  }
}

template <class A>
bool all_finite(const A* rows, int64_t step, int64_t count, int64_t columns) {
  // A finite number less itself is 0, and any other is a NaN, whose bits survive an or.
  Vec<A> spoilt = splat<A>(0);
  for (int64_t column = 0; column < columns; column += kLanes<A>) {
    Vec<A> differences = splat<A>(0);
    for (int64_t row = 0; row < count; ++row) {
      const Vec<A> value = load(rows + row * step + column);
      differences = hn::Or(differences, hn::Sub(value, value));
    }
    const auto lanes = static_cast<size_t>(std::min<int64_t>(columns - column, kLanes<A>));
    spoilt = hn::Or(spoilt, hn::IfThenElseZero(hn::FirstN(Tag<A>{}, lanes), differences));
  }
  return hn::AllFalse(Tag<A>{}, hn::IsNaN(spoilt));
}

Routines<ScoreRoutines> make_score_routines() {
  return {{weigh<float>, differentiate<float>, scale_rows<float>, all_finite<float>},
          {weigh<double>, differentiate<double>, scale_rows<double>, all_finite<double>}};
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_score_routines);

Routines<ScoreRoutines> score_routines() { return HWY_DYNAMIC_DISPATCH(make_score_routines)(); }

}  // namespace jagbench::cpu
#endif
