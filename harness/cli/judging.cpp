#include "harness/cli/comparison_text.h"

#include "harness/cli/output_files.h"
#include "harness/supervisor/regression/stored_comparison.h"

namespace jagbench {
namespace {

/// One that the outputs already hold.
struct DeliveredRefusal : InputError {
  using InputError::InputError;
};

void write_outputs(const Comparison& comparison, const Ending& ending,
                   const Invocation& invocation) {
  write_output("--markdown", invocation.markdown, comparison_markdown(comparison, ending));
  write_output("--junit", invocation.junit, comparison_junit(comparison, ending));
}

}  // namespace

int with_outputs(const Invocation& invocation, const std::function<int()>& command) {
  require_writable("--markdown", invocation.markdown);
  require_writable("--junit", invocation.junit);
  try {
    return command();
  } catch (const DeliveredRefusal&) {
    throw;
  } catch (const OverwriteRefusal&) {
    throw;
  } catch (const InputError& error) {
    write_outputs({}, {kExitBadInput, error.what()}, invocation);
    throw;
  }
}

int deliver(Comparison comparison, const Invocation& invocation, std::string refusal) {
  const auto uncounted = std::ranges::count_if(comparison.cells, [](const Change& cell) {
    return cell.ratio && !cell.has_comparable_peaks();
  });
  if (uncounted > 0)
    comparison.warnings.push_back(
        fmt::format("the peaks of {} cells were counted by different methods, and are not compared",
                    uncounted));
  if (refusal.empty() && comparison.timed() == 0) {
    const Change& first = comparison.cells.front();
    refusal = fmt::format("no cell ran on both sides; the first is {} in the base, and {} now",
                          outcome_of(first.base), outcome_of(first.next));
  }
  Ending ending{kExitOk};
  if (comparison.failed() > 0 || (comparison.cases && comparison.cases->failed() > 0)) {
    ending = {kExitFailed};
  } else if (!refusal.empty()) {
    ending = {kExitBadInput, refusal};
  } else if (invocation.strict && comparison.count(TimeVerdict::inconclusive) > 0) {
    ending = {kExitInconclusive};
  }
  for (const std::string& warning : comparison.warnings)
    fmt::print(stderr, "warning: {}\n", printable(warning));
  if (ending.refusal.empty()) {
    fmt::print("{}", invocation.json ? dump(comparison_json(comparison, ending)) + '\n'
                                     : comparison_table(comparison, ending));
  }
  write_outputs(comparison, ending, invocation);
  if (!ending.refusal.empty()) throw DeliveredRefusal(ending.refusal);
  return ending.status;
}

int compare_command(const Catalog& catalog, const Invocation& invocation) {
  if (invocation.operands.size() != 2)
    refuse("compare takes two folders that sweeps wrote: the base's, and then the new one");
  const std::optional<Share> threshold = invocation.flags(catalog).settings.threshold;
  const auto read_cells = [](const std::filesystem::path& folder) {
    StoredRun run = read_run(folder);
    if (run.results.empty())
      refuse("{} holds no cell", printable((folder / kResultsFile).string()));
    return run;
  };
  return with_outputs(invocation, [&] {
    const StoredRun base = read_cells(invocation.operands[0]);
    const StoredRun next = read_cells(invocation.operands[1]);
    return deliver(
        compare_runs(base, next, threshold ? std::optional(threshold->fraction) : std::nullopt),
        invocation);
  });
}

}  // namespace jagbench
