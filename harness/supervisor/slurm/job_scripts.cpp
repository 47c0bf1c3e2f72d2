#include "harness/supervisor/slurm/job_scripts.h"

#include "impl/core/error.h"

namespace jagbench::slurm {
namespace {

/// One word of a shell's, whatever it holds.
std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + "'";
}

/// sbatch reads directives up to the first command, which therefore has none of the user's text.
std::string preamble(const Sweep& sweep, const char* log) {
  return fmt::format(R"sh(#!/bin/sh
set -u
out={}
jagbench={}
exec >>"$out/slurm/{}" 2>&1
echo "== $(date -u +%FT%TZ) on $(uname -n)"
)sh",
                     shell_word(sweep.out), shell_word(sweep.program), log);
}

}  // namespace

std::string shard_script(const Sweep& sweep) {
  std::string arguments;
  for (const std::string& argument : sweep.arguments) arguments += " \\\n  " + shell_word(argument);
  return preamble(sweep, "shard-$SLURM_ARRAY_TASK_ID.log") +
         fmt::format(R"(cd {} || exit 2
exec "$jagbench" sweep --shard "$SLURM_ARRAY_TASK_ID/{}" --out "$out/shards/$SLURM_ARRAY_TASK_ID" \
  --submitted "$out/slurm/{}"{}
)",
                     shell_word(sweep.working_folder), sweep.shards, kInputsFile, arguments);
}

std::string merge_script(const Sweep& sweep) {
  return preamble(sweep, "merge.log") + R"(set --
for header in "$out"/shards/*/run.json; do
  [ -e "$header" ] && set -- "$@" "${header%/run.json}"
done
"$jagbench" merge "$@" --out "$out"
status=$?
# Shards that cannot be one run, as on different hardware, are drawn side by side.
[ "$status" -le 1 ] && set -- "$out"
"$jagbench" report "$@" --out "$out/report.html" || exit
exit "$status"
)";
}

}  // namespace jagbench::slurm
