#include "harness/supervisor/check/case_scheduler.h"

#include <algorithm>

namespace jagbench {
namespace {

bool are_alike(const StoredCase& a, const StoredCase& b) {
  return a.op == b.op && a.pass == b.pass && a.dtype == b.dtype;
}

}  // namespace

CaseScheduler::CaseScheduler(std::span<const SuiteCase> cases, Device device, Seconds patience)
    : patience_(patience) {
  for (size_t i = 0; i < cases.size(); ++i) {
    if (cases[i].device != device) continue;
    const bool continues =
        !runs_.empty() && runs_.back().end == i && are_alike(cases[i - 1].stored, cases[i].stored);
    if (!continues) runs_.push_back({i, i});
    ++runs_.back().end;
  }
}

std::optional<size_t> CaseScheduler::next(std::optional<size_t> previous, Clock::time_point now) {
  auto run = previous ? std::ranges::upper_bound(runs_, *previous, {}, &Run::end) : runs_.end();
  if (run == runs_.end() || run->left() == 0) {
    run = std::ranges::find_if(runs_, [&](const Run& other) {
      return other.left() > 0 && (!other.last_dealt || now - *other.last_dealt > patience_);
    });
  }
  // Every run has its worker, so this one helps with the longest.
  if (run == runs_.end()) run = std::ranges::max_element(runs_, {}, &Run::left);
  if (run == runs_.end() || run->left() == 0) return std::nullopt;
  run->last_dealt = now;
  return run->next++;
}

}  // namespace jagbench
