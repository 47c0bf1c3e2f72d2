#include "harness/supervisor/plan/cost_estimate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include "harness/model/statistics.h"
#include "impl/backends/block_masked.h"

namespace jagbench {
namespace {

// For two cores. docs/sweeps.md says how near they come on the built-in sweeps.
constexpr double kSecondsAProblem = 0.05;
/// Making the inputs and running the oracle, before the timing and after it.
constexpr double kSecondsAUsefulByte = 4e-9;
/// Laying out, poisoning and comparing a backend's copy.
constexpr double kSecondsAHeldByte = 1e-9;
/// A sample with its warm-up.
constexpr double kShortestTurnSeconds = 4.5e-3;
/// To check, and to calibrate.
constexpr double kUntimedCalls = 4;
/// Beyond these, memory is the limit.
constexpr int kMostUsefulThreads = 16;

/// Each bin costs what one padded item does.
double share_in_bins(const Problem& problem) {
  if (!computes_whole_bins(problem) || problem.fill() == 1) return 0;
  const Work work = work_of(problem);
  const double useful =
      work.padded_flops > work.flops ? work.flops / work.padded_flops : problem.fill();
  const double computed = static_cast<double>(block_masked_bins(problem.lengths)) /
                          static_cast<double>(problem.batch());
  return std::max(0.0, (computed - useful) / (1 - useful));
}

/// What a call asks of a machine, in seconds at nominal rates.
struct CostEstimate {
  double useful = 0;
  double padded = 0;

  /// For a backend that computes `padded_share` of the padding.
  double with(double padded_share) const { return useful + padded_share * (padded - useful); }
};

CostEstimate cost_of(const Problem& problem) {
  const NominalRates rates = nominal_rates(problem.device);
  const Work work = work_of(problem);
  const double items = static_cast<double>(problem.batch()) / rates.items;
  const double traffic = static_cast<double>(work.bytes) / rates.bytes;
  const double useful = items + traffic + work.flops / rates.flops;
  const double padded = items + traffic / problem.fill() + work.padded_flops / rates.flops;
  return {useful, problem.computes_padding ? std::max(useful, padded) : useful};
}

}  // namespace

double padded_share_of(const Backend& backend, const Problem& problem) {
  if (backend.layout == BatchLayout::block_masked) return share_in_bins(problem);
  return backend.layout == BatchLayout::padded     ? 1
         : backend.layout == BatchLayout::bucketed ? 0.1
                                                   : 0;
}

std::vector<double> estimated_seconds(const Catalog& catalog, const Problem& problem,
                                      const std::vector<std::string>& backends, int threads,
                                      double min_time_seconds) {
  const CostEstimate cost = cost_of(problem);
  const double slowness = is_gpu(problem.device) ? 1 : 2.0 / std::min(threads, kMostUsefulThreads);
  std::map<std::string, double> shares;
  for (const std::string& backend : backends)
    shares[backend] = padded_share_of(catalog.backend(backend), problem);
  const auto call_seconds = [&](const std::string& backend) {
    return slowness * cost.with(shares.at(backend));
  };
  const auto turn_seconds = [&](const std::string& backend) {
    return call_seconds(backend) + kShortestTurnSeconds;
  };
  double round_seconds = 0;
  for (const std::string& backend : backends) round_seconds += turn_seconds(backend);
  const auto count = static_cast<double>(backends.size());
  const double rounds = std::max<double>(kFewestRounds, min_time_seconds / round_seconds);

  const auto bytes = static_cast<double>(work_of(problem).bytes);
  const double padding_bytes = bytes / problem.fill() - bytes;
  std::vector<double> seconds;
  seconds.reserve(backends.size());
  for (const std::string& backend : backends) {
    seconds.push_back((kSecondsAProblem + kSecondsAUsefulByte * bytes) / count +
                      kSecondsAHeldByte * (bytes + shares.at(backend) * padding_bytes) +
                      kUntimedCalls * call_seconds(backend) +
                      std::ceil(rounds / count) * count * turn_seconds(backend));
  }
  return seconds;
}

}  // namespace jagbench
