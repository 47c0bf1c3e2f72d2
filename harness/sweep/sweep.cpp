#include "harness/sweep/sweep.h"

#include <set>

#include "harness/sweep/contest.h"
#include "harness/sweep/records.h"

namespace jagbench {
namespace {

Limits limits_of(const Spec& spec) {
  Limits limits{spec.get<double>("min_time"), spec.get<double>("timeout"), std::nullopt};
  if (spec.json.contains("max_memory")) limits.max_memory_bytes = spec.get<int64_t>("max_memory");
  return limits;
}

/// Long items that suit every other op can make one call of a quadratic op take hours. That must
/// not fail a sweep whose user never asked for the op.
void require_within_reach(const Problem& problem, int threads, double timeout_seconds) {
  constexpr double kSlowFlopsAThread = 25e9;
  const auto flops = [&](int64_t rows) { return problem.op->item_flops(problem, {rows, rows}); };
  const bool quadratic = !problem.has_images() && flops(2) > 2 * flops(1);
  const double padded = work_of(problem).padded_flops;
  if (quadratic && padded > kSlowFlopsAThread * threads * timeout_seconds) {
    refuse(
        "a padded call is {:.2g} FLOPs, and might outlast --timeout; name the op to run it anyway",
        padded);
  }
}

std::vector<Json> run_problem(const Catalog& catalog, const Spec& spec, const Plan& plan,
                              const PlannedProblem& planned, std::vector<Cell> cells) {
  const Limits limits = limits_of(spec);
  std::optional<BenchSetup> setup;
  std::optional<Problem> problem;
  const auto end_all = [&](Status status, const std::string& why) {
    problem.reset();
    for (Cell& cell : cells) cell.end(status, why);
  };
  try {
    setup = plan.setup_of(planned);
    const Op& op = catalog.op(setup->recipe.op);
    if (!planned.variant->has(setup->recipe.dtype)) {
      end_all(Status::unsupported,
              fmt::format("{} does not take {}", op.name, name_of(setup->recipe.dtype)));
    } else if (!op.has(setup->recipe.pass)) {
      end_all(Status::unsupported, op.name + " has no backward pass");
    } else if (setup->graph && setup->timing != Timing::op) {
      end_all(Status::unsupported, "a graph replays a planned call, so it has only op timing");
    } else {
      problem = problem_of(setup->recipe, op, catalog.reference(op.name));
      work_of(*problem);
      if (!spec.ops_named && !is_card(problem->device))
        require_within_reach(*problem, setup->threads, limits.timeout_seconds);
    }
  } catch (const Unreachable& error) {
    end_all(Status::skipped, error.what());
  } catch (const InputError& error) {
    // The plan has vetted the parameters alone. This batch does not suit them, or overflows 64
    // bits.
    end_all(Status::skipped, error.what());
  }
  if (problem) run_contest(catalog, *setup, *problem, limits, cells);

  std::vector<Json> records;
  records.reserve(cells.size());
  for (const Cell& cell : cells) records.push_back(cell_record(planned, problem, cell));
  return records;
}

}  // namespace

void run_sweep(const Catalog& catalog, const Spec& spec, const Plan& plan, RunFolder& folder,
               const SweepObserver& observer) {
  std::set<std::string> finished;
  folder.for_each_record([&](const Json& record) { finished.insert(string_of(record["id"])); });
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
    folder.append(run_problem(catalog, spec, plan, planned, cells));
    done += cells.size();
  }
  observer(done, total, "");
}

}  // namespace jagbench
