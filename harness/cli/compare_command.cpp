#include "harness/cli/judging.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/regression/stored_comparison.h"

namespace jagbench {

int compare_command(const Catalog& catalog, const Invocation& invocation) {
  if (invocation.operands.size() != 2)
    refuse("compare takes two folders that sweeps wrote: the base's, and then the new one");
  const Json flags = invocation.flags(catalog);
  std::optional<double> threshold;
  if (flags.contains("threshold")) threshold = parse_share(string_of(flags["threshold"]));
  return with_outputs(invocation, [&] {
    const StoredRun base = read_run(invocation.operands[0]);
    const StoredRun next = read_run(invocation.operands[1]);
    return deliver(compare_runs(base, next, threshold), invocation);
  });
}

}  // namespace jagbench
