#include "harness/supervisor/run/sweep.h"

#include <map>
#include "harness/supervisor/plan/cost_estimate.h"
#include "harness/supervisor/run/conversation.h"
#include "harness/supervisor/run/records.h"
#include "harness/supervisor/run/run_problem.h"
#include "harness/supervisor/run/staging.h"

namespace jagbench {
namespace {

/// Ends those that a sweep would not time.
void size_cells(const Conversation& conversation, std::vector<Cell>& cells) {
  std::map<PluginSet, Cells> by_worker;
  for (Cell& cell : cells) {
    if (!cell.status) by_worker[conversation.plugins_of(cell)].push_back(&cell);
  }
  for (const auto& [plugins, served] : by_worker) {
    try {
      conversation.load(served);
      for (Cell* cell : served) conversation.size(*cell);
    } catch (const CellFailure&) {
      // The sweep itself will give the reason.
    }
  }
}

}  // namespace

void run_sweep(const Catalog& catalog, const Settings& settings, const Plan& plan,
               const std::set<std::string>& finished, RunFolder& folder,
               const SweepObserver& observer) {
  std::vector<PlannedProblem> missing;
  size_t total = 0;
  for (PlannedProblem planned : plan.problems()) {
    std::erase_if(planned.backends, [&](const std::string& backend) {
      return finished.contains(planned.cell_id(backend));
    });
    total += planned.backends.size();
    if (!planned.backends.empty()) missing.push_back(std::move(planned));
  }

  size_t done = 0;
  for (const PlannedProblem& planned : missing) {
    observer(done, total, planned.label());
    StagedProblem staged = stage_to_run(catalog, settings, plan, planned);
    if (staged.problem)
      run_problem(catalog, *staged.setup, *staged.problem, settings, staged.cells);
    folder.append(results_of(catalog, planned, staged.problem, staged.cells));
    done += staged.cells.size();
  }
  observer(done, total, "");
}

std::vector<Preview> preview_sweep(const Catalog& catalog, const Settings& settings,
                                   const Plan& plan, const SweepObserver& observer) {
  const size_t total = plan.cell_count();
  Workers workers;
  std::vector<Preview> previews;
  for (const PlannedProblem& planned : plan.problems()) {
    observer(previews.size(), total, planned.label());
    StagedProblem staged = stage(catalog, settings, plan, planned);
    if (staged.problem) size_cells({catalog, *staged.setup, settings, workers}, staged.cells);
    const Names timed = staged.open_backends();
    const std::vector<double> seconds =
        timed.empty() ? std::vector<double>()
                      : estimated_seconds(catalog, *staged.problem, timed, planned.axes.threads,
                                          settings.min_time);
    for (size_t next = 0; const Cell& cell : staged.cells) {
      previews.push_back({unmeasured_result(planned, staged.problem, catalog.backend(cell.backend)),
                          cell.status ? 0 : seconds[next++], cell.needed_bytes});
      previews.back().cell.reason = cell.reason;
    }
  }
  observer(total, total, "");
  return previews;
}

}  // namespace jagbench
