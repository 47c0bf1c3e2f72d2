#include "harness/cli/case_comparison_text.h"

#include <map>

#include "harness/model/text/json.h"

namespace jagbench {
namespace {

constexpr size_t kMostCasesShown = 10;

Json verdict_json(const std::optional<Verdict>& side) {
  if (!side) return nullptr;
  return {{"status", name_of(side->outcome)}, {"reason", side->reason}};
}

}  // namespace

std::string case_label(const CaseChange& change) {
  const std::string device =
      change.device == Device::cpu ? "" : fmt::format(" ({})", name_of(change.device));
  return fmt::format("'{}' on {}{}", printable(change.test.name), change.backend, device);
}

std::vector<const CaseChange*> notable_cases(const CaseComparison& cases, size_t most) {
  std::map<std::tuple<bool, std::string, std::string, std::string>, size_t> seen;
  std::multimap<std::pair<bool, size_t>, const CaseChange*> ranked;
  for (const CaseChange& change : cases.changes) {
    const bool is_warning = !change.fails_gate();
    const size_t earlier = seen[{is_warning, change.backend, change.test.op, change.test.pass}]++;
    ranked.emplace(std::pair(is_warning, earlier), &change);
  }
  std::vector<const CaseChange*> notable;
  for (const auto& entry : ranked) {
    if (notable.size() < most) notable.push_back(entry.second);
  }
  return notable;
}

std::string cases_tally(const CaseComparison& cases) {
  const size_t shared = cases.changes.size() - cases.failed();
  return fmt::format("cases: {} passed, {} failed{}", cases.passed, cases.failed(),
                     shared > 0 ? fmt::format(", {} failed in both versions", shared) : "");
}

std::string cases_text(const CaseComparison& cases) {
  std::string text;
  for (const CaseChange* change : notable_cases(cases, kMostCasesShown)) {
    text +=
        fmt::format("{}{}: {}\n  replay: {}\n", change->fails_gate() ? "FAILED " : "",
                    case_label(*change), printable(change->remark()), printable(change->replay));
  }
  if (cases.changes.size() > kMostCasesShown)
    text += fmt::format("... and {} more cases; --json has them all\n",
                        cases.changes.size() - kMostCasesShown);
  return text;
}

Json cases_json(const CaseComparison& cases) {
  Json changes = Json::array();
  for (const CaseChange& change : cases.changes) {
    changes.push_back({{"case", change.test.name},
                       {"op", change.test.op},
                       {"dtype", change.test.dtype},
                       {"pass", change.test.pass},
                       {"backend", change.backend},
                       {"device", name_of(change.device)},
                       {"fails_gate", change.fails_gate()},
                       {"base", verdict_json(change.base)},
                       {"new", verdict_json(change.next)},
                       {"replay", change.replay}});
  }
  return {{"passed", cases.passed}, {"failed", cases.failed()}, {"results", std::move(changes)}};
}

std::vector<JUnitCase> cases_junit(const CaseComparison& cases) {
  using Kind = JUnitCase::Result;
  std::vector<JUnitCase> tests;
  if (cases.passed > 0)
    tests.push_back({"cases", "cases", "the other conformance cases", Kind::passed, "", ""});
  for (const CaseChange& change : cases.changes) {
    tests.push_back({"cases", change.backend + '.' + change.test.op, case_label(change),
                     change.fails_gate() ? Kind::failed : Kind::skipped, change.remark(),
                     "Replay: " + change.replay});
  }
  return tests;
}

}  // namespace jagbench
