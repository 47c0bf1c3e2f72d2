#include "harness/supervisor/run/audit.h"

#include <chrono>

#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/analysis/statistics.h"

namespace jagbench {
namespace {

/// Calls are checked until there have been so many, or until that has taken so long.
struct CheckQuota {
  int64_t calls;
  double seconds;
};

/// 64 calls catch a kernel that is wrong once in 20 with a chance of 96%, and 512 one that is wrong
/// once in 100 with 99%.
std::vector<CheckQuota> quotas_for(Scrutiny scrutiny) {
  if (scrutiny == Scrutiny::full) return {{64, 60}, {512, 1}};
  return {{64, scrutiny == Scrutiny::brief ? 0.25 : 0.002}};
}

bool passes_repeats(const AskBackend& ask, Scrutiny scrutiny, Cell& cell) {
  // --timeout is for one answer, so no request runs for long.
  constexpr double kSecondsARequest = 0.25;
  const auto start = std::chrono::steady_clock::now();
  int64_t checked = 0;
  for (const CheckQuota& quota : quotas_for(scrutiny)) {
    for (double left = quota.seconds; left > 0 && checked < quota.calls;) {
      const Json found = ask({{"do", "check repeats"},
                              {"calls", std::max<int64_t>(quota.calls - checked, 2)},
                              {"seconds", std::min(left, kSecondsARequest)}});
      if (note_fault(found, cell)) return false;
      checked = found.at("checked_calls");
      left = quota.seconds -
             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
  }
  return true;
}

/// For an honest backend the two times of a sample are alike but for noise, which favours neither.
/// Even if noise alone passed the margin in a quarter of its samples, it would be refused about
/// once in a billion audits.
bool passes_reuse(const AskBackend& ask, Cell& cell) {
  constexpr size_t kSamples = 20;
  constexpr size_t kMostAlike = 2;
  constexpr double kMargin = 1.2;
  constexpr double kClockNs = 1000;
  std::vector<double> seen;
  std::vector<double> unseen;
  for (size_t alike = 0; seen.size() < kSamples;) {
    const Json sample = ask({{"do", "sample reuse"}});
    seen.push_back(sample.at("seen_ns"));
    unseen.push_back(sample.at("unseen_ns"));
    if (unseen.back() <= kMargin * seen.back() + kClockNs && ++alike > kMostAlike) return true;
  }
  cell.end(Status::invalid,
           fmt::format("it reuses earlier work: a call takes {} on inputs that it has seen, and {} "
                       "on new ones",
                       format_duration(median_of(seen)), format_duration(median_of(unseen))));
  return false;
}

}  // namespace

bool passes_audit(const AskBackend& ask, Scrutiny scrutiny, Cell& cell) {
  return passes_repeats(ask, scrutiny, cell) &&
         (scrutiny == Scrutiny::light || passes_reuse(ask, cell));
}

}  // namespace jagbench
