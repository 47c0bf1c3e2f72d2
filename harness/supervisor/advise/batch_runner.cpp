#include "harness/supervisor/advise/batch_runner.h"

#include "harness/supervisor/results/machine.h"
#include "harness/supervisor/run/records.h"
#include "harness/supervisor/run/run_problem.h"
#include "suites/cases/random.h"

namespace jagbench::advise {
namespace {

WorkerOptions options_for(const Catalog& catalog, const PlannedProblem& planned,
                          const ProblemSetup& setup) {
  const bool several_hosts = std::ranges::any_of(planned.backends, [&](const std::string& name) {
    return !catalog.host_of(name, setup.input_spec.op).empty();
  });
  return {timing_environment(setup.threads), several_hosts};
}

}  // namespace

BatchRunner::BatchRunner(const Catalog& catalog, const PlannedProblem& planned, ProblemSetup setup,
                         Limits limits)
    : catalog_(catalog),
      planned_(planned),
      setup_(std::move(setup)),
      limits_(limits),
      workers_(options_for(catalog, planned, setup_)) {}

ProblemSetup BatchRunner::setup_on(const BatchSizes& batch) const {
  ProblemSetup setup = setup_;
  setup.input_spec.lengths = batch.lengths;
  setup.input_spec.widths = batch.widths;
  return setup;
}

Problem BatchRunner::problem_on(const BatchSizes& batch) const {
  const std::string& op = setup_.input_spec.op;
  return problem_of(setup_on(batch).input_spec, catalog_.op(op), catalog_.reference(op));
}

std::optional<int64_t> BatchRunner::bytes_on(const BatchSizes& batch, const std::string& backend) {
  const PluginSet host = catalog_.host_of(backend, setup_.input_spec.op);
  const double patience = limits_.harness_seconds(catalog_.op(setup_.input_spec.op));
  try {
    const Json loaded = workers_.ask(host, load_request(setup_on(batch)), patience);
    if (loaded.contains("card")) free_on_gpu_ = loaded["card"]["free_bytes"].get<int64_t>();
    const Json size =
        workers_.ask(host, {{"do", "size"}, {"backend", backend}}, limits_.timeout_seconds);
    if (size.contains("bytes")) return size["bytes"].get<int64_t>();
  } catch (const WorkerFailure&) {
    // Timing it gives the reason.
  }
  return std::nullopt;
}

int64_t BatchRunner::free_bytes() const {
  return free_on_gpu_ ? *free_on_gpu_ : free_memory_bytes();
}

std::vector<Cell> BatchRunner::time(const BatchSizes& batch,
                                    const std::vector<std::string>& backends, Timing timing,
                                    double seconds, const std::string& name) {
  ProblemSetup setup = setup_on(batch);
  setup.timing = timing;
  Limits limits = limits_;
  limits.min_time_seconds = seconds;
  std::vector<Cell> cells;
  cells.reserve(backends.size());
  for (const std::string& backend : backends) {
    Cell& cell = cells.emplace_back(Cell{backend});
    if (fully_counted_.contains(backend)) cell.resident_bytes = 0;
  }
  const Problem problem = problem_on(batch);
  run_brief_contest(catalog_, setup, problem, limits, workers_, cells);
  for (const Cell& cell : cells) {
    if (cell.status == Status::ok && cell.memory_method != "resident")
      fully_counted_.insert(cell.backend);
  }
  if (!name.empty()) record(batch, problem, timing, name, cells);
  return cells;
}

void BatchRunner::record(const BatchSizes& batch, const Problem& problem, Timing timing,
                         const std::string& name, const std::vector<Cell>& cells) {
  PlannedProblem drawn = planned_;
  drawn.axes.update({{"sizes", fmt::format("{} ({})", string_of(planned_.axes["sizes"]), name)},
                     {"sizes_kind", "file"},
                     {"batch", batch.lengths.size()},
                     {"target_fill", nullptr},
                     {"target_rows", nullptr},
                     {"timing", timing_names()[static_cast<size_t>(timing)]}});
  // How far a batch is downsized depends on the machine, so its sizes are part of what it is.
  const Json identity{planned_.id, name, drawn.axes["timing"], batch.lengths.values(),
                      batch.widths.value_or(Lengths()).values()};
  drawn.id = fmt::format("{:016x}", stable_hash(dump(identity)));
  for (const Cell& cell : cells) records_.push_back(cell_record(drawn, problem, cell));
}

}  // namespace jagbench::advise
