#include "harness/cli/commands.h"
#include <algorithm>
#include <utility>
#include "harness/model/text/numbers.h"
#include "harness/model/text/text_file.h"
#include "harness/supervisor/sizes/generators.h"

namespace jagbench {

Overrides Invocation::flags(const Catalog& catalog) const {
  Overrides parsed;
  parsed.read_param_flags(params);
  for (const auto& [name, texts] : settings) {
    if (!texts.empty()) parsed.read_flag(catalog, setting_named(name), texts);
  }
  if (!takes_several_seeds && parsed.grid.values(&Axes::seed).size() > 1)
    refuse("--seed: there can be only one value; sweep takes a list");
  return parsed;
}

Names listed_values(const Names& texts) {
  Names values;
  for (const std::string& text : texts) {
    for (const std::string_view value : split(text, ',')) {
      if (std::ranges::count(values, trim(value)) == 0) values.emplace_back(trim(value));
    }
  }
  return values;
}

Names Invocation::take_ways() { return listed_values(std::exchange(settings["backend"], {})); }

int64_t Invocation::rank_count() const {
  return ranks ? with_context("--ranks", [&] { return parse_whole(*ranks, 1, 16'384); }) : 1;
}

std::vector<int64_t> Invocation::token_budgets() const {
  std::vector<int64_t> budgets;
  // "4,096" would otherwise be two budgets.
  for (const std::string& text : listed_values(tokens)) {
    if (text.size() > 1 && text[0] == '0')
      refuse("--tokens: commas make lists, and do not separate thousands");
  }
  for (const std::string& text : listed_values(tokens))
    budgets.push_back(
        with_context("--tokens", [&] { return parse_whole(text, 1, int64_t{1} << 48); }));
  return budgets;
}

Axes single_axes(const Catalog& catalog, const Overrides& flags) {
  Overrides with_defaults = default_axes(catalog);
  with_defaults.override_with(flags);
  Axes axes;
  for (const auto& [axis, values] : with_defaults.grid.lists)
    axis->member.assign(axes, values.front());
  return axes;
}

SizeSource with_generated_batch(const SizeSource& generator, const Axes& axes) {
  if (!axes.batch.items)
    refuse("--batch all needs a workload or a file; give the generator a number");
  const BatchRequest request{axes.batch.items,
                             axes.target_rows.value_or(SizeKind().typical_size * *axes.batch.items),
                             axes.target_fill, axes.seed};
  try {
    return generator.with_stored_batch(request);
  } catch (const Unreachable& error) {
    refuse("{}", error.what());
  }
}

std::string Invocation::spec_source(std::string_view command) const {
  if (operands.size() > 1)
    refuse("{} takes one spec, and {} is a second; lists take commas, not spaces", command,
           quote(operands[1]));
  return operands.empty() ? "" : operands[0];
}

}  // namespace jagbench
