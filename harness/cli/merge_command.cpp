#include "harness/cli/commands.h"
#include "harness/cli/run_summary.h"
#include "harness/supervisor/results/merge.h"

namespace jagbench {

int merge_command(const Catalog& /*catalog*/, const Invocation& invocation) {
  if (invocation.operands.empty()) refuse("merge needs the folders of a sweep's shards");
  if (invocation.out.empty()) refuse("merge needs --out DIR, the folder for the whole run");
  Merger merger(invocation.operands);
  RunFolder folder(invocation.out, merger.header());
  merger.write_into(folder);
  for (const std::string& warning : merger.warnings()) fmt::print(stderr, "warning: {}\n", warning);
  if (!merger.gaps().empty()) fmt::print(stderr, "warning: {}\n", merger.gaps());
  const int status = summarise_run(folder, invocation.json);
  return merger.is_sound() ? status : kExitFailed;
}

}  // namespace jagbench
