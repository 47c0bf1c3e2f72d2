#include "harness/supervisor/run/roofline_sampler.h"

#include <cmath>

#include "harness/model/statistics.h"
#include "harness/model/text/json.h"

namespace jagbench {
namespace {

/// Of the cells' calls between samples. Each sample walks the problem's footprint several times.
constexpr double kIntervalNs = 60e6;

}  // namespace

RooflineSampler::RooflineSampler(const Problem& problem, int threads)
    : traffic_(traffic_of(problem)),
      dtype_(problem.dtype()),
      threads_(threads),
      possible_(!is_gpu(problem.device)) {}

void RooflineSampler::start(double free_bytes) {
  const bool fits = static_cast<double>(traffic_.probe_bytes(threads_)) <= free_bytes;
  due_ns_ = possible_ && fits ? 0 : HUGE_VAL;
  gb_per_s_.clear();
  gflop_per_s_.clear();
}

void RooflineSampler::sample_if_due(Workers& workers, double spent_ns) {
  if (spent_ns < due_ns_) return;
  due_ns_ = spent_ns + kIntervalNs;
  try {
    const Ceilings sample = workers.of(plugins()).ask(
        request::SampleCeilings{traffic_, dtype_, threads_}, kWorkerStartSeconds);
    gb_per_s_.push_back(sample.gb_per_s);
    gflop_per_s_.push_back(sample.gflop_per_s);
  } catch (const WorkerFailure&) {
    possible_ = false;
    throw Failed();
  }
}

std::optional<Ceilings> RooflineSampler::medians() const {
  if (gb_per_s_.empty()) return std::nullopt;
  return Ceilings{median_of(gb_per_s_), median_of(gflop_per_s_)};
}

}  // namespace jagbench
