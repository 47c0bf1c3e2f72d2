#include "harness/cli/judging.h"

#include "harness/cli/comparison_text.h"
#include "harness/cli/output_file.h"

namespace jagbench {

void require_writable_outputs(const Invocation& invocation) {
  require_writable("--markdown", invocation.markdown);
  require_writable("--junit", invocation.junit);
}

int deliver(const Comparison& comparison, const Invocation& invocation, std::string refusal) {
  if (refusal.empty() && comparison.timed() == 0) {
    const Change& first = comparison.cells.front();
    refusal = fmt::format("no cell ran on both sides; the first is {} in the base, and {} now",
                          outcome_of(first.base), outcome_of(first.next));
  }
  Ending ending{kExitOk};
  if (comparison.failed() > 0) {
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
  write_output("--markdown", invocation.markdown, comparison_markdown(comparison, ending));
  write_output("--junit", invocation.junit, comparison_junit(comparison, ending));
  if (!ending.refusal.empty()) refuse("{}", ending.refusal);
  return ending.status;
}

}  // namespace jagbench
