#include "harness/advise/standings.h"

#include <algorithm>

namespace jagbench::advise {

std::vector<Standing> standings_in(const std::vector<Trial>& trials,
                                   const std::vector<Candidate>& candidates) {
  std::vector<Standing> standings;
  for (const Candidate& candidate : candidates) {
    const auto has_it = [&](const Trial& trial) { return trial.measured(candidate.backend); };
    if (trials.empty() || !std::ranges::all_of(trials, has_it)) continue;
    Standing standing{.name = candidate.backend, .padded_share = candidate.padded_share};
    const auto count = static_cast<double>(trials.size());
    double effort = 0;
    for (const Trial& trial : trials) {
      const Cell& cell = *has_it(trial);
      const std::vector<double>& samples = cell.samples.nanoseconds;
      standing.measured_ns += median_of(samples) / count;
      standing.measured_bytes += static_cast<double>(cell.peak_bytes) / count;
      effort += trial.timed.with(candidate.padded_share) / count;
      if (standing.rounds.empty() || samples.size() < standing.rounds.size())
        standing.rounds.resize(samples.size());
      for (size_t round = 0; round < standing.rounds.size(); ++round)
        standing.rounds[round] += samples[round];
    }
    standing.ns_an_effort = standing.measured_ns / effort;
    standings.push_back(std::move(standing));
  }
  return standings;
}

double noise_in(const std::vector<Trial>& trials) {
  std::vector<double> spreads;
  for (const Trial& trial : trials) {
    for (const Cell& cell : trial.cells) {
      std::vector<double> samples = cell.samples.nanoseconds;
      std::ranges::sort(samples);
      if (!samples.empty()) spreads.push_back(samples[samples.size() * 3 / 4] / samples.front());
    }
  }
  return median_of(spreads);
}

Estimate speedup_over(const Standing& one, const Standing& other) {
  return estimate_ratio(other.measured_ns / one.measured_ns, one.rounds, other.rounds);
}

Rank rank_against(const Standing& one, const Standing& other) {
  if (rank_of(speedup_over(other, one)) == Rank::slower) return Rank::tied;
  return rank_of(speedup_over(one, other));
}

}  // namespace jagbench::advise
