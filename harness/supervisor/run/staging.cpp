#include "harness/supervisor/run/staging.h"

#include "harness/model/machine.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/plan/cost_estimate.h"

namespace jagbench {
namespace {

/// Long items that suit every other op can make one call of a quadratic op take hours. The call
/// would be reported as a hang, and fail the sweep.
void skip_if_out_of_reach(const Problem& problem, const Backend& backend, int threads,
                          double timeout_seconds, Cell& cell) {
  constexpr double kSlowFlopsAThread = 25e9;
  const auto flops_of = [&](int64_t rows) { return problem.op->item_flops(problem, {rows, rows}); };
  if (is_gpu(problem.device) || !problem.computes_padding || flops_of(2) <= 2 * flops_of(1)) return;
  const Work work = work_of(problem);
  const double flops =
      work.flops + padded_share_of(backend, problem) * (work.padded_flops - work.flops);
  const double seconds = flops / (kSlowFlopsAThread * threads);
  if (seconds <= timeout_seconds) return;
  cell.needed_seconds = seconds;
  cell.end(Status::skipped,
           fmt::format(
               "a call is {:.2g} FLOPs, and might outlast --timeout; raise that to run it anyway",
               flops));
}

StagedProblem not_run(const PlannedProblem& planned, Status status, const std::string& reason) {
  StagedProblem staged{cells_for(planned.backends)};
  for (Cell& cell : staged.cells) cell.end(status, reason);
  return staged;
}

/// The bytes of a huge batch's ragged inputs, scaled up from a small batch with the same sizes.
/// Empty for a batch that is quick to size exactly.
std::optional<double> estimated_input_bytes(const Catalog& catalog, const Settings& settings,
                                            const Plan& plan, PlannedProblem planned) {
  constexpr int64_t kMostItemsSizedExactly = 100'000;
  constexpr int64_t kSampledItems = 4096;
  Axes& axes = planned.axes;
  const int64_t items = axes.batch.items.value_or(plan.source(axes.sizes).stored().count());
  if (items <= kMostItemsSizedExactly) return std::nullopt;
  axes.batch = {kSampledItems};
  axes.target_fill.reset();
  if (axes.target_rows) axes.target_rows = *axes.target_rows * kSampledItems / items;
  const std::optional<Problem> sample = stage(catalog, settings, plan, planned).problem;
  if (!sample) return std::nullopt;
  double bytes = 0;
  for (const Operand& input : sample->inputs)
    bytes += input.is_ragged() ? static_cast<double>(input.bytes()) : 0;
  return bytes * static_cast<double>(items) / kSampledItems;
}

}  // namespace

Names StagedProblem::open_backends() const {
  Names backends;
  for (const Cell& cell : cells) {
    if (!cell.status) backends.push_back(cell.backend);
  }
  return backends;
}

StagedProblem stage(const Catalog& catalog, const Settings& settings, const Plan& plan,
                    const PlannedProblem& planned) {
  const Axes& axes = planned.axes;
  try {
    ProblemSetup setup = plan.setup_of(planned);
    if (!planned.variant->has(axes.dtype))
      return not_run(planned, Status::unsupported,
                     fmt::format("{} does not take {}", axes.op, name_of(axes.dtype)));
    if (!catalog.op(axes.op).has(axes.pass))
      return not_run(planned, Status::unsupported, axes.op + " has no backward pass");
    if (axes.launch == LaunchMode::graph && axes.timing != Timing::op)
      return not_run(planned, Status::unsupported,
                     "a graph replays a planned call, so it has only op timing");
    Problem problem = catalog.problem(setup.input_spec);
    work_of(problem);
    std::vector<Cell> cells = cells_for(planned.backends);
    for (Cell& cell : cells)
      skip_if_out_of_reach(problem, catalog.backend(cell.backend), axes.threads, settings.timeout,
                           cell);
    return {std::move(cells), std::move(setup), std::move(problem)};
  } catch (const Unreachable& error) {
    return not_run(planned, Status::skipped, error.what());
  } catch (const InputError& error) {
    // The plan has vetted the parameters alone. This batch does not suit them, or overflows 64
    // bits.
    return not_run(planned, Status::skipped, error.what());
  }
}

StagedProblem stage_to_run(const Catalog& catalog, const Settings& settings, const Plan& plan,
                           const PlannedProblem& planned) {
  const std::optional<double> bytes = estimated_input_bytes(catalog, settings, plan, planned);
  const auto available = static_cast<double>(free_memory_bytes());
  // A worker needs room for three copies of the inputs, so two leave a margin for the estimate.
  if (!bytes || 2 * *bytes <= available) return stage(catalog, settings, plan, planned);
  StagedProblem staged = not_run(
      planned, Status::skipped,
      fmt::format(
          "needs about {} for its inputs alone, and as much again to check it, with {} free",
          format_bytes(*bytes), format_bytes(available)));
  for (Cell& cell : staged.cells)
    cell.needed_bytes = static_cast<int64_t>(std::min(*bytes, 0x1p62));
  return staged;
}

}  // namespace jagbench
