#include "harness/supervisor/run/records.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "harness/model/machine.h"
#include "harness/model/run_header.h"
#include "harness/model/statistics.h"
#include "harness/supervisor/results/stored_run.h"
#include "harness/supervisor/workers/plugin_proxies.h"
#include "harness/supervisor/workers/worker.h"

namespace jagbench {
namespace {

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

/// The sizes at evenly spaced ranks, from the least to the greatest. A small batch is kept whole.
std::vector<int64_t> size_quantiles(std::vector<int64_t> sizes) {
  constexpr size_t kMost = 65;
  std::ranges::sort(sizes);
  if (sizes.size() <= kMost) return sizes;
  std::vector<int64_t> quantiles(kMost);
  for (size_t i = 0; i < kMost; ++i) quantiles[i] = sizes[i * (sizes.size() - 1) / (kMost - 1)];
  return quantiles;
}

/// For example "x <L, 64>, weight (1000, 64)".
std::string input_shapes_of(const Problem& problem) {
  std::string text;
  for (const OpInput& input : problem.op->inputs)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", input.name,
                        shape_text(problem.input(input.name)));
  return text;
}

/// The batch in the unit of its source.
BatchSizes recorded_sizes(const PlannedProblem& planned, const Problem& problem) {
  if (!planned.has_pairs) return {{problem.lengths}};
  // There are no extents if every item has as many keys as queries.
  std::vector<int64_t> keys = problem.lengths.values();
  std::ranges::transform(problem.extents, keys.begin(), &Extent::width);
  return {{problem.lengths, Lengths(std::move(keys))}, &queries_and_keys()};
}

/// Adds the supervisor's part to the worker's. `rows` is the batch's total size.
Measurement measurement_of(const Problem& problem, int64_t rows, const Cell& cell) {
  Measurement measured = cell.measured;
  measured.calls_per_sample = cell.samples.calls;
  // Digits below a picosecond would only lengthen the file.
  for (const double sample : cell.samples.nanoseconds)
    measured.samples_ns.push_back(std::round(sample * 1000) / 1000);
  const Estimate time = estimate_median(measured.samples_ns);
  measured.time_ns = time.median;
  measured.time_low_ns = time.low;
  measured.time_high_ns = time.high;
  if (!cell.device_nanoseconds.empty())
    measured.device_time_ns = median_of(cell.device_nanoseconds);

  const Work work = work_of(problem);
  measured.useful_bytes = work.bytes;
  measured.useful_flops = work.flops;
  measured.rows_per_s = static_cast<double>(rows) / time.median * 1e9;
  measured.gb_per_s = static_cast<double>(work.bytes) / time.median;
  measured.gflop_per_s = work.flops / time.median;
  if (cell.ceilings) {
    measured.ceiling_gb_per_s = cell.ceilings->gb_per_s;
    measured.ceiling_gflop_per_s = cell.ceilings->gflop_per_s;
    measured.roofline_share = cell.ceilings->share(work, time.median);
  }
  if (cell.cache_bytes) measured.fits_in_cache = measured.peak_bytes <= *cell.cache_bytes;
  if (measured.error_ulps) measured.error_ulps = std::round(*measured.error_ulps * 100) / 100;
  return measured;
}

}  // namespace

std::vector<PluginRecord> plugins_of(const Catalog& catalog, const Plan& plan) {
  std::set<std::string> ops;
  std::set<std::string> backends;
  for (const PlannedProblem& problem : plan.problems()) {
    ops.insert(problem.axes.op);
    backends.insert(problem.backends.begin(), problem.backends.end());
  }
  return describe_plugins(catalog, {backends.begin(), backends.end()}, {ops.begin(), ops.end()});
}

RunHeader bare_header(const std::vector<std::string>& command, uint64_t seed) {
  RunHeader header;
  header.created = utc_now();
  header.command = command;
  header.seed = seed;
  header.machine = this_machine();
  header.build = build_info();
  return header;
}

RunHeader run_header(const Catalog& catalog, const Spec& spec, const Plan& plan,
                     const std::vector<std::string>& command) {
  RunHeader header = bare_header(command, spec.seeds().front());
  header.cells = plan.cell_count();
  header.plan = plan.digest();
  header.plugins = plugins_of(catalog, plan);
  std::set<std::string> on_gpu;
  for (const PlannedProblem& problem : plan.problems()) {
    if (is_gpu(problem.axes.device))
      on_gpu.insert(problem.backends.begin(), problem.backends.end());
  }
  if (!on_gpu.empty())
    header.machine.gpu =
        probe_gpu(Device::cuda, true, plugins_for_probe(catalog, {on_gpu.begin(), on_gpu.end()}));
  header.set_spec(spec);
  return header;
}

Result unmeasured_result(const PlannedProblem& planned, const std::optional<Problem>& problem,
                         const Backend& backend) {
  Result result;
  result.id = planned.cell_id(backend.name);
  result.problem = planned.id;
  result.axes = planned.cell_axes(backend.name);
  result.backend_layout = backend.layout;
  result.threshold = planned.own_threshold(backend.name);
  result.unit = planned.has_pairs ? queries_and_keys().unit : planned.variant->sizes.unit;
  result.host = this_machine().host;
  if (!problem) return result;

  const Work work = work_of(*problem);
  if (!problem->op->plugin.empty()) result.input_shapes = input_shapes_of(*problem);
  result.items = problem->batch();
  const BatchSizes sizes = recorded_sizes(planned, *problem);
  result.rows = sizes.total();
  result.size_quantiles = size_quantiles(sizes.item_sizes());
  result.longest = sizes.count() > 0 ? result.size_quantiles->back() : 0;
  result.fill = planned.has_pairs ? sizes.fill() : problem->fill();
  result.work_fill = !problem->computes_padding ? 1
                     : work.padded_flops > 0    ? work.flops / work.padded_flops
                                                : problem->fill();
  return result;
}

std::vector<Result> results_of(const Catalog& catalog, const PlannedProblem& planned,
                               const std::optional<Problem>& problem,
                               const std::vector<Cell>& cells) {
  std::vector<Result> results;
  for (const Cell& cell : cells) {
    Result& result =
        results.emplace_back(unmeasured_result(planned, problem, catalog.backend(cell.backend)));
    result.status = cell.status.value();
    result.reason = cell.reason;
    result.needed_seconds = cell.needed_seconds;
    result.leaked_bytes = cell.leaked_bytes;
    if (result.is_ok())
      result.measured = measurement_of(problem.value(), result.rows.value(), cell);
    if (result.status == Status::skipped) result.needed_bytes = cell.needed_bytes;
  }
  return results;
}

}  // namespace jagbench
