#include "harness/supervisor/advise/memory_estimator.h"

#include <algorithm>
#include <cmath>

namespace jagbench::advise {

int64_t largest_that_fits(const BytesOf& bytes_of, double limit, int64_t start, int64_t most) {
  // Interpolation can creep along a curve. Halving cannot.
  constexpr int kMostInterpolations = 8;
  int64_t fits = 0;
  int64_t too_many = most + 1;
  double last_items = 0;
  double last_bytes = 0;
  int64_t items = std::clamp<int64_t>(start, 1, most);
  for (int tries = 1;; ++tries) {
    const double bytes = bytes_of(items).value_or(HUGE_VAL);
    (bytes <= limit ? fits : too_many) = items;
    const int64_t step = std::max<int64_t>(fits / 1000, 1);
    if (fits == most || (too_many <= most && too_many - fits <= step)) return fits;

    const auto here = static_cast<double>(items);
    const double slope = (bytes - last_bytes) / (here - last_items);
    double guess = here + (limit - bytes) / slope;
    if (tries > kMostInterpolations || !std::isfinite(guess) || slope <= 0)
      guess = std::ceil(static_cast<double>(fits + too_many) / 2);
    last_items = here;
    last_bytes = bytes;
    const auto lowest = static_cast<double>(std::min(fits + step, too_many - 1));
    items = static_cast<int64_t>(std::clamp(guess, lowest, static_cast<double>(too_many - 1)));
  }
}

void MemoryEstimator::size_up(const BatchSizes& batch) {
  const auto even = refilled(batch, "constant", std::nullopt, 0);
  const double padding = 1 / batch.fill() - 1;
  for (Candidate& candidate : survey_.candidates) {
    const auto bytes = runner_.bytes_on(batch, candidate.backend);
    const auto least = even ? runner_.bytes_on(*even, candidate.backend) : std::nullopt;
    if (!bytes || least.value_or(0) == 0 || padding <= 0) continue;
    const double excess = static_cast<double>(*bytes) / static_cast<double>(*least) - 1;
    candidate.padded_share = std::clamp(excess / padding, 0.0, 1.0);
  }
  free_bytes_ = static_cast<double>(runner_.free_bytes());
  survey_.memory_limit = runner_.settings().max_memory.value_or(
      static_cast<int64_t>(free_bytes_ * kUsableShareOfFreeMemory));
}

Subsample MemoryEstimator::fit(const std::vector<BatchSizes>& batches, Subsample subsample) {
  const auto fits = [&](const BatchSizes& batch) {
    const BatchSizes timed = subsample.applied_to(batch);
    double together = 0;
    for (const Candidate& candidate : survey_.candidates) {
      const int64_t bytes = runner_.bytes_on(timed, candidate.backend).value_or(0);
      if (bytes > survey_.memory_limit) return false;
      together += static_cast<double>(bytes);
    }
    // The check needs about as much room again.
    return together <= free_bytes_ * kUsableShareOfFreeMemory / 2;
  };
  const Subsample given = subsample;
  while (!std::ranges::all_of(batches, fits)) {
    const auto next = subsample.next(batches.front());
    // Some backend fits at no size. It is skipped, and the others need not shrink for it.
    if (!next) return given;
    subsample = *next;
  }
  return subsample;
}

std::optional<double> MemoryEstimator::expected_bytes(const BatchSizes& batch,
                                                      const std::string& backend) {
  const auto bytes = runner_.bytes_on(batch, backend);
  if (!bytes) return std::nullopt;
  return excess_.at(backend) * static_cast<double>(*bytes);
}

void MemoryEstimator::note_whole_bytes(const BatchSizes& batch, BatchSample& batch_sample) {
  for (const Candidate& candidate : survey_.candidates) {
    const std::string& backend = candidate.backend;
    const auto peak = static_cast<double>(batch_sample.measured(backend)->measured.peak_bytes);
    const int64_t dry = runner_.bytes_on(survey_.subsample.applied_to(batch), backend).value_or(0);
    excess_[backend] = dry > 0 ? peak / static_cast<double>(dry) : 1;
    batch_sample.whole_bytes[backend] =
        batch_sample.downsized
            ? expected_bytes(batch, backend)
                  .value_or(peak * batch_sample.whole.rows / batch_sample.timed.rows)
            : peak;
  }
}

void MemoryEstimator::find_capacities(const Dataset& dataset) {
  // A dry run of more takes a good part of a second.
  constexpr int64_t kManyItemsToSize = 65'536;
  const int64_t available = dataset.is_whole() ? dataset.size() : INT64_MAX;
  survey_.most_items_sized = std::max(survey_.items, std::min(available, kManyItemsToSize));
  for (Candidate& candidate : survey_.candidates) {
    const auto largest = [&](BatchSizes (Dataset::*batch_of)(int64_t) const) {
      const auto bytes_of = [&](int64_t items) {
        return expected_bytes((dataset.*batch_of)(items), candidate.backend);
      };
      return largest_that_fits(bytes_of, static_cast<double>(survey_.memory_limit), survey_.items,
                               survey_.most_items_sized);
    };
    candidate.capacity = {largest(&Dataset::typical), largest(&Dataset::worst)};
  }
}

}  // namespace jagbench::advise
