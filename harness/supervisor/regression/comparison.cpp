#include "harness/supervisor/regression/comparison.h"

#include "harness/model/text/numbers.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

bool is_resident(const Cell& side) { return side.memory_method == "resident"; }

/// By how much two peaks of one backend may differ.
int64_t peak_slack(const Cell& base, const Cell& next) {
  constexpr int64_t kResidentSlack = 4 << 20;
  if (is_resident(base) || is_resident(next)) return std::max(kResidentSlack, base.peak_bytes / 20);
  // That method also counts the interpreter's own objects, which differ from process to process.
  return base.memory_method == "tracemalloc" ? 65536 : 0;
}

}  // namespace

TimeVerdict Change::verdict() const {
  return ratio ? verdict_on(*ratio, threshold) : TimeVerdict::missing;
}

bool Change::has_comparable_peaks() const {
  // Resident memory is reported only where it is well above what was counted, by whatever method.
  return base.memory_method == next.memory_method || is_resident(base) || is_resident(next);
}

std::vector<std::string> Change::faults() const {
  if (next.status && is_fault(*next.status)) return {outcome_of(next)};
  if (base.status != Status::ok) return {};
  if (next.status != Status::ok) return {"the base ran it, and now it is " + outcome_of(next)};
  std::vector<std::string> found;
  if (verdict() == TimeVerdict::slower)
    found.push_back(fmt::format("{:.1f}% slower", 100 * (ratio->estimate - 1)));
  if (has_comparable_peaks() && next.peak_bytes > base.peak_bytes + peak_slack(base, next))
    found.push_back(fmt::format("peak bytes grew from {} to {}", base.peak_bytes, next.peak_bytes));
  if (base.launches && next.launches > base.launches)
    found.push_back(fmt::format("launches grew from {} to {}", *base.launches, *next.launches));
  return found;
}

size_t Comparison::count(TimeVerdict verdict) const {
  return static_cast<size_t>(std::ranges::count(cells, verdict, &Change::verdict));
}

size_t Comparison::failed() const {
  return static_cast<size_t>(
      std::ranges::count_if(cells, [](const Change& cell) { return !cell.faults().empty(); }));
}

std::string outcome_of(const Cell& side) {
  if (!side.status) return "absent";
  const std::string& status = name_of(*side.status);
  if (side.reason.empty()) return status;
  return status + ": " + side.reason.substr(0, side.reason.find('\n'));
}

}  // namespace jagbench
