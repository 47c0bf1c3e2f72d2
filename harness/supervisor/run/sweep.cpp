#include "harness/supervisor/run/sweep.h"

#include "harness/supervisor/run/records.h"
#include "harness/supervisor/run/run_problem.h"
#include "harness/supervisor/run/staging.h"

namespace jagbench {
namespace {

std::vector<Json> run_and_record(const Catalog& catalog, const Spec& spec, const Plan& plan,
                                 const PlannedProblem& planned, std::vector<Cell> cells) {
  const StagedProblem staged = stage_to_run(catalog, spec, plan, planned);
  if (staged.problem) {
    run_problem(catalog, *staged.setup, *staged.problem, limits_of(spec), cells);
  } else {
    for (Cell& cell : cells) staged.end(cell);
  }
  std::vector<Json> records;
  records.reserve(cells.size());
  for (const Cell& cell : cells) records.push_back(cell_record(planned, staged.problem, cell));
  return records;
}

}  // namespace

void run_sweep(const Catalog& catalog, const Spec& spec, const Plan& plan,
               const std::set<std::string>& finished, RunFolder& folder,
               const SweepObserver& observer) {
  const auto missing_cells = [&](const PlannedProblem& planned) {
    std::vector<Cell> cells;
    for (const std::string& backend : planned.backends) {
      if (!finished.contains(planned.cell_id(backend))) cells.push_back({backend});
    }
    return cells;
  };
  size_t total = 0;
  for (const PlannedProblem& planned : plan.problems()) total += missing_cells(planned).size();

  size_t done = 0;
  for (const PlannedProblem& planned : plan.problems()) {
    const std::vector<Cell> cells = missing_cells(planned);
    if (cells.empty()) continue;
    observer(done, total, planned.label());
    folder.append(run_and_record(catalog, spec, plan, planned, cells));
    done += cells.size();
  }
  observer(done, total, "");
}

}  // namespace jagbench
