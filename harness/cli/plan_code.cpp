#include <fmt/format.h>
#include <filesystem>
#include <fstream>

#include <algorithm>
#include "harness/cli/advice_output.h"
#include "harness/cli/output_files.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr const char* kPlanHeading =
    "# Written by `jagbench advise`, which replaces only a file that begins with this line.";

std::string batches_function(const advise::Advice& advice, uint64_t seed) {
  const advise::Advice::Plan& plan = advice.plan.value();
  std::string arguments =
      fmt::format("sampler=\"{}\", {}={}", name_of(plan.sampler), plan.batch ? "batch" : "tokens",
                  plan.batch ? *plan.batch : plan.tokens.value());
  if (advice.order != Order::any) arguments += fmt::format(", order=\"{}\"", name_of(advice.order));
  if (advice.ranks == 1) {
    return fmt::format(R"(def batches(lengths, seed={}):
    """Lists of indices into `lengths`, which also serve as a DataLoader's batch_sampler."""
    return jagbench.batches(lengths, {}, seed=seed)
)",
                       seed, arguments);
  }
  return fmt::format(R"(def batches(lengths, rank=None, seed={0}):
    """One rank's batch_sampler. Without a rank, all the ranks' lists of indices, step by step."""
    if rank is None:
        shares = [batches(lengths, each, seed) for each in range({2})]
        return [batch for step in zip(*shares) for batch in step]
    return jagbench.batches(lengths, {1}, ranks={2}, rank=rank, seed=seed)
)",
                     seed, arguments, advice.ranks);
}

}  // namespace

void require_room_for_code(const std::string& path) {
  require_writable("--code", path);
  std::string first_line;
  if (std::error_code error; std::filesystem::is_regular_file(path, error) &&
                             std::getline(std::ifstream(path), first_line) &&
                             first_line != kPlanHeading)
    refuse("--code: {} holds something other than a plan; remove it, or name another file",
           quote(path));
}

std::string plan_code(const advise::Advice& advice, uint64_t seed, const advise::WayCode& way) {
  Names imports = way.imports;
  if (std::ranges::count(imports, "import jagbench") == 0) imports.emplace_back("import jagbench");
  // A JSON string is a Python one too, so a plug-in's name stays text.
  return fmt::format("{}\n\"\"\"A batching plan: {}.\"\"\"\n\n{}\n\nBACKEND = {}\n\n\n{}{}",
                     kPlanHeading, batches_in_words(advice, advice.plan.value()),
                     fmt::join(imports, "\n"), dump(advice.plan->backend),
                     batches_function(advice, seed), way.code.empty() ? "" : "\n\n" + way.code);
}

}  // namespace jagbench
