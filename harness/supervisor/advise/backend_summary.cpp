#include "harness/supervisor/advise/backend_summary.h"

#include <algorithm>

namespace jagbench::advise {

std::vector<BackendSummary> summaries_in(const std::vector<BatchSample>& batch_samples,
                                         const std::vector<Candidate>& candidates) {
  std::vector<BackendSummary> summaries;
  for (const Candidate& candidate : candidates) {
    const auto has_it = [&](const BatchSample& batch_sample) {
      return batch_sample.measured(candidate.backend);
    };
    if (batch_samples.empty() || !std::ranges::all_of(batch_samples, has_it)) continue;
    BackendSummary summary{.name = candidate.backend,
                           .layout = candidate.layout,
                           .padded_share = candidate.padded_share};
    const auto count = static_cast<double>(batch_samples.size());
    double cost = 0;
    for (const BatchSample& batch_sample : batch_samples) {
      const Cell& cell = *has_it(batch_sample);
      const std::vector<double>& samples = cell.samples.nanoseconds;
      summary.measured_ns += median_of(samples) / count;
      summary.measured_bytes += static_cast<double>(cell.measured.peak_bytes) / count;
      cost += batch_sample.timed.with(candidate.padded_share) / count;
      if (summary.rounds.empty() || samples.size() < summary.rounds.size())
        summary.rounds.resize(samples.size());
      for (size_t round = 0; round < summary.rounds.size(); ++round)
        summary.rounds[round] += samples[round];
    }
    summary.ns_per_cost = summary.measured_ns / cost;
    summaries.push_back(std::move(summary));
  }
  return summaries;
}

double noise_in(const std::vector<BatchSample>& batch_samples) {
  std::vector<double> spreads;
  for (const BatchSample& batch_sample : batch_samples) {
    for (const Cell& cell : batch_sample.cells) {
      std::vector<double> samples = cell.samples.nanoseconds;
      std::ranges::sort(samples);
      if (!samples.empty()) spreads.push_back(samples[samples.size() * 3 / 4] / samples.front());
    }
  }
  return median_of(spreads);
}

Estimate speedup_over(const BackendSummary& one, const BackendSummary& other) {
  return estimate_ratio(other.measured_ns / one.measured_ns, one.rounds, other.rounds);
}

Rank rank_against(const BackendSummary& one, const BackendSummary& other) {
  if (rank_of(speedup_over(other, one)) == Rank::slower) return Rank::tied;
  return rank_of(speedup_over(one, other));
}

}  // namespace jagbench::advise
