#include "harness/supervisor/run/preview.h"

#include "harness/supervisor/plan/estimate.h"
#include "harness/supervisor/run/records.h"
#include "harness/supervisor/run/staging.h"
#include "harness/supervisor/workers/workers.h"

namespace jagbench {
namespace {

/// Ends those that a sweep would not time. A cell's need stays unknown if its worker fails, as it
/// does for a GPU that is not here.
void size_cells(const Catalog& catalog, const ProblemSetup& setup, const Limits& limits,
                Workers& workers, std::vector<Cell>& cells) {
  std::map<PluginSet, std::vector<Cell*>> by_host;
  for (Cell& cell : cells)
    by_host[catalog.host_of(cell.backend, setup.input_spec.op)].push_back(&cell);
  for (const auto& [host, own] : by_host) {
    try {
      workers.ask(host, load_request(setup),
                  limits.harness_seconds(catalog.op(setup.input_spec.op)));
      for (Cell* cell : own) {
        const Json request{{"do", "size"}, {"backend", cell->backend}};
        note_sized(workers.ask(host, request, limits.timeout_seconds), limits, *cell);
      }
    } catch (const WorkerFailure&) {
      // The sweep itself will give the reason.
    }
  }
}

}  // namespace

std::vector<Json> preview_sweep(const Catalog& catalog, const Spec& spec, const Plan& plan,
                                const SweepObserver& observer) {
  const Limits limits = limits_of(spec);
  const size_t total = plan.cell_count();
  Workers workers;
  std::vector<Json> previews;
  for (const PlannedProblem& planned : plan.problems()) {
    observer(previews.size(), total, planned.label());
    const StagedProblem staged = stage(catalog, spec, plan, planned);
    std::vector<Cell> cells;
    cells.reserve(planned.backends.size());
    for (const std::string& backend : planned.backends) cells.push_back({backend});
    if (staged.problem) size_cells(catalog, *staged.setup, limits, workers, cells);
    std::vector<std::string> timed;
    for (Cell& cell : cells) {
      if (!staged.problem) cell.end(staged.status, staged.reason);
      if (!cell.status) timed.push_back(cell.backend);
    }
    const std::vector<double> seconds =
        timed.empty() ? std::vector<double>()
                      : estimated_seconds(*staged.problem, timed, staged.setup->threads,
                                          limits.min_time_seconds);
    for (size_t next = 0; const Cell& cell : cells) {
      Json& preview = previews.emplace_back(cell_definition(planned, staged.problem, cell.backend));
      preview.erase("size_quantiles");
      preview.update({{"estimated_seconds", cell.status ? 0 : seconds[next++]},
                      {"peak_bytes", or_null(cell.needed_bytes)},
                      {"reason", cell.reason}});
    }
  }
  observer(total, total, "");
  return previews;
}

}  // namespace jagbench
