#include "harness/supervisor/regression/gate.h"

#include <chrono>

#include "harness/model/text/numbers.h"
#include "harness/supervisor/run/staging.h"

namespace jagbench {

double threshold_of(const Json& spec) {
  return spec.contains("threshold") ? parse_share(string_of(spec["threshold"])) : kDefaultThreshold;
}

Comparison Gate::run(const Variation& variation) const {
  Comparison comparison;
  std::vector<Change>& cells = comparison.cells;
  std::vector<const PlannedProblem*> problems;
  for (const PlannedProblem& problem : plan.problems()) {
    for (const std::string& backend : problem.backends) {
      if (!variation.only.empty() && problem.cell_id(backend) != variation.only) continue;
      Json axes = problem.axes;
      axes["backend"] = backend;
      cells.push_back({problem.cell_id(backend), std::move(axes),
                       problem.own_threshold(backend).value_or(threshold_of(spec.json))});
      problems.push_back(&problem);
    }
  }
  const Limits limits = limits_of(spec);
  std::vector<PairedRun> paired_runs;
  paired_runs.reserve(cells.size());
  for (Change& cell : cells)
    paired_runs.emplace_back(std::array{base, next}, limits, variation.seed, cell);
  const size_t slowed = variation.seed % cells.size();
  paired_runs[slowed].inject(variation.slowdown);

  const auto add_pair = [&](size_t cell) {
    const StagedProblem staged = stage_to_run(catalog, spec, plan, *problems[cell]);
    if (!staged.problem) {
      staged.end(cells[cell].base);
      staged.end(cells[cell].next);
      return;
    }
    // As in a sweep, --min-time is for all of a problem's cells together.
    const auto shares = static_cast<double>(kLooks.front() * problems[cell]->backends.size());
    paired_runs[cell].run_pair(*staged.setup, limits.min_time_seconds / shares);
  };
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> first_look;
  const auto has_time = [&] {
    if (!first_look) first_look = Clock::now();
    return std::chrono::duration<double>(Clock::now() - *first_look).count() < budget_seconds;
  };
  measure_until_settled(cells, {add_pair, has_time, observer}, variation.family);

  if (variation.slowdown > 0) {
    if (!cells[slowed].ratio)
      refuse("--inject: the cell that this seed chooses did not run; try another --seed");
    comparison.warnings.push_back(fmt::format("{} more work was injected into {}, {} on {}",
                                              format_share(variation.slowdown), cells[slowed].id,
                                              string_of(cells[slowed].axes["backend"]),
                                              string_of(cells[slowed].axes["op"])));
  }
  return comparison;
}

}  // namespace jagbench
