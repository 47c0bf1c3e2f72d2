#include "harness/check/suite.h"
#include "harness/cli/commands.h"
#include "harness/cli/progress.h"
#include "harness/cli/table.h"
#include "harness/sweep/settings.h"
#include "harness/text/json.h"

namespace jagbench {
namespace {

constexpr size_t kMostFailuresShown = 30;

struct Tally {
  size_t passed = 0;
  size_t failed = 0;
  size_t unsupported = 0;

  void add(Outcome outcome) {
    ++(outcome == Outcome::passed ? passed : outcome == Outcome::failed ? failed : unsupported);
  }
  std::string brief() const {
    if (failed > 0) return fmt::format("{} FAILED", failed);
    return passed > 0 ? fmt::format("{} passed", passed) : "unsupported";
  }
};

SuiteRequest request_of(const Catalog& catalog, const Invocation& invocation) {
  const Json flags = invocation.flags(catalog);
  const auto names = [&](const char* axis) {
    return flags.value(axis, std::vector<std::string>());
  };
  const auto single = [&](const char* name) {
    const Setting& setting = get_named(settings(), name, "setting");
    return flags.value(name, setting.parse(catalog, setting.fallback));
  };
  return {.case_files = invocation.case_files,
          .ops = names("op"),
          .backends = names("backend"),
          .dtypes = names("dtype"),
          .passes = names("pass"),
          .threads = flags.value("threads", std::vector<int>()),
          .seed = single("seed"),
          .timeout_seconds = single("timeout")};
}

Json to_json(const std::vector<CaseResult>& results, const Tally& total) {
  Json entries = Json::array();
  for (const CaseResult& result : results) {
    entries.push_back({{"case", result.name},
                       {"op", result.op},
                       {"backend", result.backend},
                       {"status", outcome_names()[static_cast<size_t>(result.verdict.outcome)]},
                       {"reason", result.verdict.reason}});
  }
  return {{"passed", total.passed},
          {"failed", total.failed},
          {"unsupported", total.unsupported},
          {"results", std::move(entries)}};
}

std::string matrix_text(const std::vector<CaseResult>& results) {
  std::vector<std::string> ops;
  std::vector<std::string> header{"op"};
  std::map<std::pair<std::string, std::string>, Tally> tallies;
  for (const CaseResult& result : results) {
    if (std::ranges::count(ops, result.op) == 0) ops.push_back(result.op);
    if (std::count(header.begin() + 1, header.end(), result.backend) == 0) {
      header.push_back(result.backend);
    }
    tallies[{result.op, result.backend}].add(result.verdict.outcome);
  }
  Table table(header, 'l' + std::string(header.size() - 1, 'r'));
  for (const std::string& op : ops) {
    std::vector<std::string> row{op};
    for (size_t i = 1; i < header.size(); ++i) row.push_back(tallies[{op, header[i]}].brief());
    table.add(row);
  }
  return table.text();
}

void print_text(const std::vector<CaseResult>& results, const Tally& total) {
  size_t shown = 0;
  for (const CaseResult& result : results) {
    if (result.verdict.outcome != Outcome::failed || ++shown > kMostFailuresShown) continue;
    fmt::print("FAILED {} on {}\n  {}\n", quote(result.name), result.backend,
               printable(result.verdict.reason));
  }
  if (shown > kMostFailuresShown) {
    fmt::print("... and {} more; --json has them all\n", shown - kMostFailuresShown);
  }
  fmt::print("{}{}\n{} passed, {} failed, {} unsupported\n", shown > 0 ? "\n" : "",
             matrix_text(results), total.passed, total.failed, total.unsupported);
}

}  // namespace

int check_command(const Catalog& catalog, const Invocation& invocation) {
  Progress progress("cases");
  const std::vector<CaseResult> results =
      run_suite(catalog, request_of(catalog, invocation),
                [&](auto... position) { progress.update(position...); });
  if (results.empty()) refuse("nothing was checked: no case matches the flags");
  Tally total;
  for (const CaseResult& result : results) total.add(result.verdict.outcome);
  invocation.json ? fmt::print("{}\n", dump(to_json(results, total))) : print_text(results, total);
  if (total.failed > 0) return kExitFailed;
  if (total.passed == 0) refuse("nothing was checked: {}", results.front().verdict.reason);
  return kExitOk;
}

}  // namespace jagbench
