#include "harness/supervisor/run/staging.h"

#include "harness/supervisor/plan/settings.h"

#include "harness/model/text/numbers.h"
#include "harness/supervisor/results/machine.h"

namespace jagbench {
namespace {

/// Long items that suit every other op can make one call of a quadratic op take hours. That must
/// not fail a sweep whose user never asked for the op.
void require_within_reach(const Problem& problem, int threads, double timeout_seconds) {
  constexpr double kSlowFlopsAThread = 25e9;
  const auto flops = [&](int64_t rows) { return problem.op->item_flops(problem, {rows, rows}); };
  const bool quadratic = problem.computes_padding && flops(2) > 2 * flops(1);
  const double padded = work_of(problem).padded_flops;
  if (quadratic && padded > kSlowFlopsAThread * threads * timeout_seconds) {
    refuse(
        "a padded call is {:.2g} FLOPs, and might outlast --timeout; name the op to run it anyway",
        padded);
  }
}

StagedProblem not_run(Status status, std::string reason) {
  return {.status = status, .reason = std::move(reason)};
}

/// The bytes of a huge batch's ragged inputs, scaled up from a small batch with the same sizes.
/// Empty for a batch that is quick to size exactly.
std::optional<double> estimated_input_bytes(const Catalog& catalog, const Spec& spec,
                                            const Plan& plan, PlannedProblem planned) {
  constexpr int64_t kMostItemsSizedExactly = 100'000;
  constexpr int64_t kSampledItems = 4096;
  Json& axes = planned.axes;
  const int64_t items = axes["batch"] == "all" ? plan.source(axes["sizes"]).stored().lengths.size()
                                               : axes["batch"].get<int64_t>();
  if (items <= kMostItemsSizedExactly) return std::nullopt;
  axes["batch"] = kSampledItems;
  axes["target_fill"] = nullptr;
  if (!axes["target_rows"].is_null())
    axes["target_rows"] = axes["target_rows"].get<int64_t>() * kSampledItems / items;
  const std::optional<Problem> sample = stage(catalog, spec, plan, planned).problem;
  if (!sample) return std::nullopt;
  double bytes = 0;
  for (const Operand& input : sample->inputs)
    bytes += input.is_ragged() ? static_cast<double>(input.bytes()) : 0;
  return bytes * static_cast<double>(items) / kSampledItems;
}

}  // namespace

Limits limits_of(const Spec& spec) {
  Limits limits{spec.get<double>("min_time"), spec.get<double>("timeout"), std::nullopt};
  if (spec.json.contains("max_memory")) limits.max_memory_bytes = spec.get<int64_t>("max_memory");
  limits.accuracy = least_accuracy(spec.json);
  return limits;
}

StagedProblem stage(const Catalog& catalog, const Spec& spec, const Plan& plan,
                    const PlannedProblem& planned) {
  try {
    ProblemSetup setup = plan.setup_of(planned);
    const Op& op = catalog.op(setup.input_spec.op);
    if (!planned.variant->has(setup.input_spec.dtype))
      return not_run(Status::unsupported,
                     fmt::format("{} does not take {}", op.name, name_of(setup.input_spec.dtype)));
    if (!op.has(setup.input_spec.pass))
      return not_run(Status::unsupported, op.name + " has no backward pass");
    if (setup.graph && setup.timing != Timing::op)
      return not_run(Status::unsupported,
                     "a graph replays a planned call, so it has only op timing");
    Problem problem = problem_of(setup.input_spec, op, catalog.reference(op.name));
    work_of(problem);
    if (!spec.ops_named && !is_gpu(problem.device))
      require_within_reach(problem, setup.threads, spec.get<double>("timeout"));
    return {std::move(setup), std::move(problem)};
  } catch (const Unreachable& error) {
    return not_run(Status::skipped, error.what());
  } catch (const InputError& error) {
    // The plan has vetted the parameters alone. This batch does not suit them, or overflows 64
    // bits.
    return not_run(Status::skipped, error.what());
  }
}

StagedProblem stage_to_run(const Catalog& catalog, const Spec& spec, const Plan& plan,
                           const PlannedProblem& planned) {
  const std::optional<double> bytes = estimated_input_bytes(catalog, spec, plan, planned);
  const auto available = static_cast<double>(free_memory_bytes());
  // A worker needs room for three copies of the inputs, so two leave a margin for the estimate.
  if (!bytes || 2 * *bytes <= available) return stage(catalog, spec, plan, planned);
  return {
      .reason = fmt::format("needs about {} for its inputs alone, and as much again to check it, "
                            "with {} free",
                            format_bytes(*bytes), format_bytes(available)),
      .needed_bytes = static_cast<int64_t>(std::min(*bytes, 0x1p62))};
}

}  // namespace jagbench
