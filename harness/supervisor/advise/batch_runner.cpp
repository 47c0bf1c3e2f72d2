#include "harness/supervisor/advise/batch_runner.h"

#include "harness/model/machine.h"
#include "harness/supervisor/run/records.h"
#include "harness/supervisor/run/run_problem.h"
#include "impl/backends/buckets.h"
#include "impl/core/random.h"

namespace jagbench::advise {
namespace {

WorkerOptions options_for(const Catalog& catalog, const PlannedProblem& planned,
                          const ProblemSetup& setup) {
  const bool several_workers = std::ranges::any_of(planned.backends, [&](const std::string& name) {
    return !catalog.plugins_for(name, setup.input_spec.op).empty();
  });
  return {timing_environment(setup.axes.threads), several_workers};
}

}  // namespace

BatchRunner::BatchRunner(const Catalog& catalog, const PlannedProblem& planned, ProblemSetup setup,
                         Settings settings)
    : catalog_(catalog),
      planned_(planned),
      setup_(std::move(setup)),
      settings_(std::move(settings)),
      workers_(options_for(catalog, planned, setup_)) {}

ProblemSetup BatchRunner::setup_on(const BatchSizes& batch) const {
  ProblemSetup setup = setup_;
  batch.put_into(setup.input_spec);
  return setup;
}

Problem BatchRunner::problem_on(const BatchSizes& batch) const {
  return catalog_.problem(setup_on(batch).input_spec);
}

std::optional<int64_t> BatchRunner::bytes_on(const BatchSizes& batch, const std::string& backend) {
  const ProblemSetup setup = setup_on(batch);
  const Conversation conversation(catalog_, setup, settings_, workers_);
  Cell cell{backend};
  try {
    free_on_gpu_ = conversation.load({&cell}).gpu_free_bytes;
    conversation.size(cell);
  } catch (const CellFailure&) {
    // Timing it gives the reason.
  }
  return cell.needed_bytes;
}

int64_t BatchRunner::free_bytes() const {
  return free_on_gpu_ ? *free_on_gpu_ : free_memory_bytes();
}

std::vector<Cell> BatchRunner::time(const BatchSizes& batch,
                                    const std::vector<std::string>& backends, Timing timing,
                                    double seconds, const std::string& name) {
  ProblemSetup setup = setup_on(batch);
  setup.axes.timing = timing;
  Settings settings = settings_;
  settings.min_time = seconds;
  std::vector<Cell> cells = cells_for(backends);
  for (Cell& cell : cells) {
    if (fully_counted_.contains(cell.backend)) cell.resident_bytes = 0;
  }
  const Problem problem = problem_on(batch);
  run_problem(catalog_, setup, problem, settings, cells, &workers_);
  for (const Cell& cell : cells) {
    if (cell.status == Status::ok && cell.measured.memory_method != "resident")
      fully_counted_.insert(cell.backend);
  }
  if (!name.empty()) record(batch, problem, timing, name, cells);
  return cells;
}

void BatchRunner::record(const BatchSizes& batch, const Problem& problem, Timing timing,
                         const std::string& name, const std::vector<Cell>& cells) {
  PlannedProblem drawn = planned_;
  drawn.axes.sizes += fmt::format(" ({})", name);
  drawn.axes.sizes_kind = "file";
  drawn.axes.batch = {batch.count()};
  drawn.axes.target_fill.reset();
  drawn.axes.target_rows.reset();
  drawn.axes.timing = timing;
  // How far a batch is downsized depends on the machine, so its sizes are part of what it is.
  Json identity{planned_.id, name, timing};
  for (const Lengths& side : batch.sides) identity.push_back(side.values());
  drawn.id = hex_of(stable_hash(dump(identity)));
  std::ranges::move(results_of(catalog_, drawn, problem, cells), std::back_inserter(results_));
}

Advice::Buckets bucket_boundaries(const BatchRunner& runner, const Dataset& dataset) {
  constexpr int64_t kMostQuantiles = 65'536;
  const BatchSizes sizes = dataset.typical_and_largest(std::min(dataset.size(), kMostQuantiles));
  const Problem problem = runner.problem_on(dataset.typical_and_largest(1));
  const bool has_two_sides = sizes.sides.size() > 1;
  const Lengths& lengths = sizes.sides.front();
  const bool counts_flops = !has_two_sides && work_of(problem).flops > 0;
  const auto cost = [&](Extent extent) {
    if (counts_flops) return problem.op->item_flops(problem, extent);
    return static_cast<double>(extent.rows) * static_cast<double>(has_two_sides ? extent.width : 1);
  };
  std::vector<Extent> extents;
  extents.reserve(lengths.values().size());
  for (int64_t item = 0; item < sizes.count(); ++item)
    extents.push_back({lengths[item], sizes.sides.back()[item]});
  const int64_t buckets = runner.setup().axes.buckets;
  const Grouping grouping = has_two_sides ? buckets_in_two_dims(extents, buckets, cost)
                                          : best_buckets(lengths, buckets, [&](int64_t rows) {
                                              return cost({rows, rows});
                                            });

  std::vector<std::vector<int64_t>> largest;
  double useful = 0;
  double computed = 0;
  for (int64_t begin = 0; const int64_t end : grouping.ends) {
    Extent cover{0, 0};
    for (int64_t i = begin; i < end; ++i) {
      const Extent extent = extents[static_cast<size_t>(grouping.order[static_cast<size_t>(i)])];
      cover = {std::max(cover.rows, extent.rows), std::max(cover.width, extent.width)};
      useful += cost(extent);
    }
    computed += static_cast<double>(end - begin) * cost(cover);
    largest.push_back({cover.rows, cover.width});
    largest.back().resize(sizes.sides.size());
    begin = end;
  }
  return {sizes.kind->sides, largest, useful / computed};
}

}  // namespace jagbench::advise
