#include "harness/supervisor/sizes/generators.h"

#include <boost/math/distributions/normal.hpp>
#include <cmath>
#include <numeric>

#include "impl/core/error.h"
#include "impl/core/random.h"

namespace jagbench {
namespace {

using Reals = std::vector<double>;

constexpr double kFillTolerance = 0.02;
constexpr double kDefaultFill = 0.5;

template <class Weight>
Reals weigh(const Reals& quantiles, const Weight& weight) {
  Reals weights(quantiles.size(), 1.0);
  for (size_t rank = 1; rank < weights.size(); ++rank)
    weights[rank] = weight(rank, quantiles[rank]);
  return weights;
}

Reals constant(const Reals& quantiles, double /*evenness*/, double /*fill*/) {
  return weigh(quantiles, [](size_t /*rank*/, double /*quantile*/) { return 1.0; });
}

Reals uniform(const Reals& quantiles, double evenness, double /*fill*/) {
  return weigh(quantiles, [&](size_t /*rank*/, double q) { return evenness + (1 - evenness) * q; });
}

/// 0 when even, and without limit as evenness falls to 0.
double spread_of(double evenness) { return 1 / std::max(evenness, 1e-9) - 1; }

/// How many standard deviations each quantile of a normal distribution is from the first.
Reals normal_scores(const Reals& quantiles) {
  using Fast = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const auto count = static_cast<double>(quantiles.size());
  const auto score = [&](double q) {
    return quantile(boost::math::normal_distribution<double, Fast>(),
                    (q * (count - 1) + 0.5) / count);
  };
  const double top = score(1);
  Reals scores(quantiles.size());
  std::ranges::transform(quantiles, scores.begin(), [&](double q) { return score(q) - top; });
  return scores;
}

Reals lognormal(const Reals& scores, double evenness, double /*fill*/) {
  const double spread = spread_of(evenness);
  return weigh(scores, [&](size_t /*rank*/, double score) { return std::exp(spread * score); });
}

Reals zipf(const Reals& quantiles, double evenness, double /*fill*/) {
  return weigh(quantiles, [&](size_t rank, double /*quantile*/) {
    return std::pow(static_cast<double>(rank + 1), -spread_of(evenness));
  });
}

/// The long mode holds about half of the rows. Each mode is up to a fifth wide.
Reals bimodal(const Reals& quantiles, double evenness, double fill) {
  const double long_share = fill / 2;
  const double width = std::min(0.2, 1 - fill);
  return weigh(quantiles, [&](size_t /*rank*/, double q) {
    const double from_top = 1 - q;
    if (from_top < long_share) return 1 - width * from_top / long_share;
    return evenness * (1 - width * (from_top - long_share) / (1 - long_share));
  });
}

Reals one_outlier(const Reals& quantiles, double evenness, double /*fill*/) {
  return weigh(quantiles, [&](size_t /*rank*/, double /*quantile*/) { return evenness; });
}

/// Evenly spaced from 1 down to 0, the inner ones jittered in mirrored pairs so the mean stays 1/2.
Reals jittered_quantiles(int64_t count, Random& random) {
  Reals quantiles(static_cast<size_t>(count), 0.5);
  for (size_t i = 0; i < quantiles.size() / 2; ++i) {
    const double jitter = i == 0 ? 0 : random.uniform() - 0.5;
    const double q = (static_cast<double>(i) + jitter) / static_cast<double>(count - 1);
    quantiles[i] = 1 - q;
    quantiles[quantiles.size() - 1 - i] = q;
  }
  return quantiles;
}

double mean_of(const Reals& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// Lengths 1 + weight * span, rounded so that they add up to `rows`.
std::vector<int64_t> rounded_lengths(const Reals& weights, int64_t longest, int64_t rows) {
  std::vector<int64_t> lengths{longest};
  const int64_t spare = rows - longest - (std::ssize(weights) - 1);
  const double total = std::accumulate(weights.begin() + 1, weights.end(), 0.0);
  double running = 0;
  int64_t given = 0;
  for (size_t i = 1; i < weights.size(); ++i) {
    running += weights[i];
    const double share = total > 0
                             ? running / total
                             : static_cast<double>(i) / static_cast<double>(weights.size() - 1);
    const int64_t due = std::llround(share * static_cast<double>(spare));
    // What the cap holds back goes to the next item.
    lengths.push_back(1 + std::min(due - given, longest - 1));
    given += lengths.back() - 1;
  }
  lengths.back() += spare - given;
  return lengths;
}

/// The batch nearest to `fill` that the family can make.
std::vector<int64_t> nearest_lengths(const Generator& generator, const Reals& quantiles,
                                     int64_t rows, double fill) {
  const int64_t batch = std::ssize(quantiles);
  const double spare_mean = static_cast<double>(rows - batch) / static_cast<double>(batch);
  const auto mean_weight = [&](double evenness) {
    return mean_of(generator.shape(quantiles, evenness, fill));
  };
  const auto longest_for = [&](double weight) { return 1 + spare_mean / weight; };

  const double wanted = static_cast<double>(rows) / static_cast<double>(batch) / fill;
  const int64_t longest =
      std::clamp<int64_t>(std::llround(std::min(wanted, longest_for(mean_weight(0)))),
                          ceil_div(rows, batch), rows - batch + 1);
  double low = 0;
  double high = 1;
  for (int step = 0; step < 40; ++step) {
    const double middle = (low + high) / 2;
    (longest_for(mean_weight(middle)) > static_cast<double>(longest) ? low : high) = middle;
  }
  return rounded_lengths(generator.shape(quantiles, high, fill), longest, rows);
}

}  // namespace

const std::vector<Generator>& generators() {
  static const std::vector<Generator> all{
      {"constant", "equal lengths; fill 1", constant},
      {"uniform", "evenly spread lengths; fill 0.5 to 1", uniform},
      {"lognormal", "a long tail, as in text", lognormal, normal_scores},
      {"zipf", "lengths that fall as a power of their rank", zipf},
      {"bimodal", "a few long items and many short ones", bimodal},
      {"one-outlier", "one long item among equal ones", one_outlier},
  };
  return all;
}

Lengths generate_lengths(const Generator& generator, int64_t batch, int64_t rows,
                         std::optional<double> fill, uint64_t seed) {
  if (rows < batch) {
    throw Unreachable(fmt::format("{} rows cannot give each of {} items a row", rows, batch));
  }
  Random random(seed, "lengths");
  Reals quantiles = jittered_quantiles(batch, random);
  if (generator.prepare != nullptr) quantiles = generator.prepare(quantiles);
  std::vector<int64_t> values =
      nearest_lengths(generator, quantiles, rows, fill.value_or(kDefaultFill));
  random.shuffle(values);
  Lengths lengths(std::move(values));
  if (fill && std::abs(lengths.fill() - *fill) > kFillTolerance * *fill) {
    throw Unreachable(
        fmt::format("{} cannot reach fill {} with {} items and {} rows; the nearest is {:.3g}",
                    generator.name, *fill, batch, rows, lengths.fill()));
  }
  return lengths;
}

BatchSizes generate(const Generator& generator, const ItemKind& kind, int64_t batch, int64_t total,
                    std::optional<double> fill, uint64_t seed) {
  BatchSizes sizes{kind.sides_for(generate_lengths(generator, batch, total, fill, seed), seed),
                   &kind};
  if (static_cast<double>(std::abs(sizes.total() - total)) >
          kFillTolerance * static_cast<double>(total) ||
      (fill && std::abs(sizes.fill() - *fill) > kFillTolerance * *fill)) {
    throw Unreachable(
        fmt::format("{} {}s are too small to make up {} {}; the nearest is {} at fill {:.3g}",
                    batch, kind.noun, total, kind.unit, sizes.total(), sizes.fill()));
  }
  return sizes;
}

}  // namespace jagbench
