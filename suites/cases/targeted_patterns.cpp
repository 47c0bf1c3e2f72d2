#include <cmath>
#include <numbers>

#include "suites/cases/patterns.h"

namespace jagbench {
namespace {

/// An element's place along the longest dim of its operand, of which the items are one.
struct AlongLongest {
  int64_t at;
  int64_t extent;
  /// The sum of its places along the other dims, so that neighbouring lines can differ in kind.
  int64_t line = 0;

  explicit AlongLongest(const Position& position)
      : at(position.item), extent(position.site->items) {
    const Dims& shape = position.site->shape;
    for (int dim = shape.rank() - 1; dim >= 0; --dim) {
      int64_t place = (*position.places)[dim];
      if (shape[dim] > extent) {
        extent = shape[dim];
        std::swap(at, place);
      }
      line += place;
    }
  }

  bool is_last() const { return at == extent - 1; }
  bool has_tail() const { return extent > kTailFraction; }
  bool in_tail() const { return has_tail() && at >= tail_start(extent); }
};

/// Whole numbers add up exactly, so the bound of their sum is 0 however long it is.
double raised_tail(Random& random, const Position& position) {
  return static_cast<double>(random.below(5) - 2 + (AlongLongest(position).in_tail() ? 3 : 0));
}

/// In turn, a line has both a raised tail and a spike at its end, only the spike, and only the
/// tail. The spike shows in a 16-bit sum of 70,000 terms, and its square still fits f16.
double heavy_tail(Random& random, const Position& position) {
  constexpr double kSpike = 192;
  const AlongLongest place(position);
  if (place.has_tail() && place.is_last() && place.line % 3 != 2) return kSpike;
  return static_cast<double>(random.below(5) - 2 +
                             (place.in_tail() && place.line % 3 != 1 ? 3 : 0));
}

/// Only the tail of the indices, and the last one, point into the tail of what they index. Among a
/// few classes they pick the one whose logit is not raised, so that the tail has a large loss.
int64_t index_by_tail(Random& random, const Position& position, int64_t limit) {
  const AlongLongest place(position);
  if (limit <= kTailFraction) return place.in_tail() ? 1 % limit : random.below(limit);
  const int64_t start = tail_start(limit);
  if (place.is_last()) return limit - 1;
  return place.in_tail() ? start + random.below(limit - start) : random.below(start);
}

/// In turn, a line hides its start, its middle, its end, all but its last element, all but its
/// first, and every second run of 64.
bool is_masked(int64_t line, int64_t at, int64_t extent) {
  const int64_t late = tail_start(extent);
  const int64_t early = extent - late;
  switch (line % kMaskedLines) {
    case 0: return at < late;
    case 1: return at >= early && at < late;
    case 2: return at >= early;
    case 3: return at < extent - 1;
    case 4: return at > 0;
    default: return at / 64 % 2 == 0;
  }
}

double masked_runs(Random& random, const Position& position) {
  const AlongLongest place(position);
  return is_masked(place.line, place.at, place.extent) ? -HUGE_VAL : ordinary_value(random);
}

/// A target on a hidden logit would make the loss inf, and that would hide any other fault.
int64_t unmasked_index(Random& random, const Position& position, int64_t limit) {
  int64_t index = random.below(limit);
  for (int64_t left = limit; left > 0 && is_masked(position.item + position.index, index, limit);
       --left)
    index = (index + 1) % limit;
  return index;
}

template <int64_t kFraction, int kExponent>
double low_logits(Random& random, const Position& /*position*/) {
  return ordinary_value(random) - std::ldexp(kFraction, kExponent);
}

/// The queries are positive and the keys negative, both near 2^kExponent. The values are at least
/// 1, so that no mean of them is taken for the 0 of a row whose weights have all vanished.
template <int kExponent>
double low_scores(Random& random, const Position& position) {
  const int64_t input = position.site->input;
  if (input >= 2) return 1 + random.uniform();
  return std::ldexp(1 + random.uniform() / 64, kExponent) * (input == 0 ? 1 : -1);
}

/// In [0.5, 1). Some numbers happen to add up with little rounding, so each `turn` has another. The
/// golden ratio spreads them.
double term_size(int64_t turn) {
  const double turns = std::numbers::phi * static_cast<double>(turn + 1);
  return 0.5 + (turns - static_cast<double>(static_cast<int64_t>(turns))) / 2;
}

/// Two values in turn. Their sum, that of their squares and that of their exponentials all grow
/// steadily, so that a 16-bit accumulator rounds the same way at every tile.
double two_values(Random& /*random*/, const Position& position) {
  const AlongLongest place(position);
  return term_size(place.line) * (place.at % 2 == 0 ? 1 : -0.5);
}

/// Random, but the same in every input, so that the terms of a weight's gradient have one sign.
double alike_in_all_inputs(Random& /*random*/, const Position& position) {
  Random own(static_cast<uint64_t>(position.index), "");
  return ordinary_value(own);
}

/// A logit of 0, and then a crowd that a 16-bit total loses tile by tile. Its size differs by line,
/// and its exponentials are powers of two, which even a subnormal f16 holds.
double peak_and_crowd(Random& /*random*/, const Position& position) {
  const AlongLongest place(position);
  return place.at == 0 ? 0 : -std::numbers::ln2 * static_cast<double>(14 + place.line % 8);
}

/// The loss is then small enough for an error in the total to show.
int64_t index_of_peak(Random& /*random*/, const Position& /*position*/, int64_t /*limit*/) {
  return 0;
}

/// For a row of grad_y under `equal_terms`.
double gradient_scale(int64_t row, int64_t rows, bool causal) {
  // A few queries have many keys, and the gradients of their scores would be subnormal in f16.
  if (!causal) return rows < 64 ? 16 : 1;
  // A row's weights fall as 1 / row, which this makes up for. Before that, the first rows give each
  // of the first keys another total. Some key then loses every tile, whatever the size of those.
  return row < 64 ? 32 : static_cast<double>(row + 1) / static_cast<double>(rows);
}

/// Steady terms for attention's sums over the keys and over the queries. Queries and keys use
/// different columns, which makes the scores exactly 0 and leaves a right kernel few steps to
/// round. Only the first key has a score, or the other keys' weights would be 1 and would add up
/// exactly.
template <bool kCausal>
double equal_terms(Random& /*random*/, const Position& position) {
  const Dims& places = *position.places;
  const int64_t row = places[0];
  const int64_t column = places[places.rank() - 1];
  const double by_row = term_size(column + row % 16);
  const double in_odd_rows = row % 2 == 1 ? term_size(column) : 0;
  switch (position.site->input) {
    case 0: return column % 2 == 0 ? by_row / 8 : 0;
    case 1: return position.index == 0 ? 8 : column % 2 == 1 ? in_odd_rows : 0;
    case 2: return in_odd_rows;
    default: return by_row * gradient_scale(row, position.site->shape[0], kCausal);
  }
}

}  // namespace

const std::vector<Pattern>& targeted_patterns() {
  static const std::vector<Pattern> all{
      {"raised tail", raised_tail, true, index_by_tail},
      {"heavy tail", heavy_tail, true, index_by_tail},
      {"two values", two_values, true},
      {"alike in all inputs", alike_in_all_inputs, true},
      {"a peak and a crowd", peak_and_crowd, false, index_of_peak},
      {"equal terms", equal_terms<false>, true},
      {"equal terms under a causal mask", equal_terms<true>, true},
      {"masked runs", masked_runs, false, unmasked_index},
      {"logits below -5e4", low_logits<15, 12>},
      {"logits below -1e9", low_logits<1, 31>},
      {"logits below -1e30", low_logits<1, 105>},
      {"scores below -1e5", low_scores<8>},
      {"scores below -1e9", low_scores<15>},
      {"scores below -1e30", low_scores<52>},
  };
  return all;
}

}  // namespace jagbench
