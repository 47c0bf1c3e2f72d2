#include "suites/cases/patterns.h"

#include <array>
#include <cmath>

namespace jagbench {
namespace {

double ordinary(Random& random, const Position& /*position*/) { return ordinary_value(random); }

double whole_numbers(Random& random, const Position& /*position*/) {
  return static_cast<double>(random.below(7) - 3);
}

/// Zero padding would win a maximum over these.
double negative(Random& random, const Position& /*position*/) { return -1 - 4 * random.uniform(); }

/// Every addition rounds the same way, so the errors of a long sum do not cancel.
double constant(Random& /*random*/, const Position& /*position*/) { return 0.1; }

double large_mean(Random& random, const Position& /*position*/) {
  return 1000 + 8 * random.uniform();
}

/// Each fits f16, and the sum of any two does not.
double large_sums(Random& random, const Position& /*position*/) {
  return 33000 + 30000 * random.uniform();
}

double large_logits(Random& random, const Position& /*position*/) {
  return 400 * random.uniform() - 200;
}

double every_magnitude(Random& random, const Position& position) {
  const double fraction = ordinary(random, position);
  return std::ldexp(fraction, static_cast<int>(random.below(64)) - 32);
}

double special(Random& random) {
  constexpr std::array kSpecial{double{NAN}, HUGE_VAL, -HUGE_VAL};
  return kSpecial[static_cast<size_t>(random.below(std::ssize(kSpecial)))];
}

double non_finite_neighbours(Random& random, const Position& position) {
  return position.item % 2 == 1 ? special(random) : ordinary(random, position);
}

double scattered_non_finite(Random& random, const Position& position) {
  return random.below(24) == 0 ? special(random) : ordinary(random, position);
}

/// In turn, an item of only -inf, one that starts with it, and one that ends with it.
double minus_infinity(Random& random, const Position& position) {
  const bool early = position.index < position.count * 2 / 3;
  const bool hidden = position.item % 3 == 0 || early == (position.item % 3 == 1);
  return hidden ? -HUGE_VAL : ordinary(random, position);
}

}  // namespace

const std::vector<Pattern>& patterns() {
  static const std::vector<Pattern> all{
      {"ordinary", ordinary},
      {"whole numbers", whole_numbers, true},
      {"negative", negative},
      {"constant", constant, true},
      {"large mean", large_mean},
      {"large sums", large_sums},
      {"large logits", large_logits},
      {"every magnitude", every_magnitude},
      {"non-finite neighbours", non_finite_neighbours},
      {"scattered non-finite", scattered_non_finite},
      {"minus infinity", minus_infinity},
  };
  return all;
}

}  // namespace jagbench
