#include "harness/supervisor/run/records.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "harness/supervisor/analysis/statistics.h"
#include "harness/supervisor/results/build_info.h"
#include "harness/supervisor/results/machine.h"
#include "harness/supervisor/results/stored_run.h"
#include "harness/supervisor/workers/gpu_probe.h"
#include "harness/supervisor/workers/plugin_proxies.h"

namespace jagbench {
namespace {

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

const char* unit_of(const Variant& variant) {
  if (variant.takes == Takes::images) return "pixels";
  return variant.takes == Takes::elements ? "elements" : "rows";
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

Json batch_facts(const std::optional<Problem>& problem) {
  Json facts = Json::object();
  for (const char* key : {"items", "rows", "longest", "size_quantiles", "fill", "work_fill"})
    facts[key] = nullptr;
  if (!problem) return facts;
  const Work work = work_of(*problem);
  facts["items"] = problem->batch();
  facts["rows"] = problem->lengths.total();
  facts["longest"] = problem->lengths.longest();
  facts["size_quantiles"] = size_quantiles(problem->lengths.values());
  facts["fill"] = problem->fill();
  facts["work_fill"] = !problem->computes_padding ? 1
                       : work.padded_flops > 0    ? work.flops / work.padded_flops
                                                  : problem->fill();
  return facts;
}

Json measurements(const Problem& problem, const Cell& cell) {
  std::vector<double> samples = cell.samples.nanoseconds;
  // Digits below a picosecond would only lengthen the file.
  for (double& sample : samples) sample = std::round(sample * 1000) / 1000;
  const Estimate time = estimate_median(samples);
  const Work work = work_of(problem);
  const std::vector<double>& on_gpu = cell.device_nanoseconds;
  const std::optional<Ceilings>& ceilings = cell.ceilings;
  return {{"time_ns", time.median},
          {"time_low_ns", time.low},
          {"time_high_ns", time.high},
          {"device_time_ns", on_gpu.empty() ? Json() : Json(estimate_median(on_gpu).median)},
          {"rows_per_s", static_cast<double>(problem.lengths.total()) / time.median * 1e9},
          {"gb_per_s", static_cast<double>(work.bytes) / time.median},
          {"gflop_per_s", work.flops / time.median},
          {"ceiling_gb_per_s", ceilings ? Json(ceilings->gb_per_s) : Json()},
          {"ceiling_gflop_per_s", ceilings ? Json(ceilings->gflop_per_s) : Json()},
          {"roofline_share", ceilings ? Json(ceilings->share(work, time.median)) : Json()},
          {"useful_bytes", work.bytes},
          {"useful_flops", work.flops},
          {"peak_bytes", cell.peak_bytes},
          {"padding_bytes", or_null(cell.padding_bytes)},
          {"workspace_bytes", or_null(cell.workspace_bytes)},
          {"memory_method", cell.memory_method},
          {"fits_in_cache", cell.cache_bytes ? Json(cell.peak_bytes <= *cell.cache_bytes) : Json()},
          {"launches", or_null(cell.launches)},
          {"checked_share", cell.checked_share},
          {"compared_share", cell.compared_share},
          {"checked_calls", cell.checked_calls},
          {"accuracy", name_of(cell.accuracy)},
          {"error_ulps", std::round(cell.error_ulps * 100) / 100},
          {"calls_per_sample", cell.samples.calls},
          {"samples_ns", samples}};
}

}  // namespace

Json plugins_of(const Catalog& catalog, const Plan& plan) {
  std::set<std::string> ops;
  std::set<std::string> backends;
  for (const PlannedProblem& problem : plan.problems()) {
    ops.insert(string_of(problem.axes["op"]));
    backends.insert(problem.backends.begin(), problem.backends.end());
  }
  return describe_plugins(catalog, {backends.begin(), backends.end()}, {ops.begin(), ops.end()});
}

Json run_header(const Catalog& catalog, const Spec& spec, const Plan& plan,
                const std::vector<std::string>& command) {
  const BuildInfo& build = build_info();
  const Json plugins = plugins_of(catalog, plan);
  Json machine = machine_to_json(this_machine());
  std::set<std::string> on_gpu;
  for (const PlannedProblem& problem : plan.problems()) {
    if (problem.axes["device"] != "cpu")
      on_gpu.insert(problem.backends.begin(), problem.backends.end());
  }
  if (!on_gpu.empty())
    machine["card"] =
        probe_gpu(Device::cuda, true, host_for_probe(catalog, {on_gpu.begin(), on_gpu.end()}));
  return {{"format", kResultsFormat},
          {"created", utc_now()},
          {"command", command},
          {"seed", spec.seeds().front()},
          {"cells", plan.cell_count()},
          {"plan", plan.digest()},
          {"machine", machine},
          {"build",
           {{"version", build.version},
            {"commit", build.commit},
            {"compiler", build.compiler},
            {"type", build.type}}},
          {"plugins", plugins},
          {"spec", spec.json}};
}

const std::vector<std::string>& record_axes() {
  static const std::vector<std::string> names{
      "op",          "backend",     "device",  "dtype", "pass",       "layout",
      "timing",      "l2",          "launch",  "sizes", "sizes_kind", "batch",
      "target_fill", "target_rows", "dim",     "heads", "kv_heads",   "kv_sizes",
      "threads",     "params",      "buckets", "seed"};
  return names;
}

Json axes_of_record(const Json& record) {
  Json axes = Json::object();
  for (const std::string& name : record_axes()) axes[name] = record.value(name, Json());
  if (axes["params"].is_null()) axes["params"] = Json::object();
  return axes;
}

Json cell_definition(const PlannedProblem& planned, const std::optional<Problem>& problem,
                     const std::string& backend) {
  Json record{{"id", planned.cell_id(backend)},
              {"problem", planned.id},
              {"op", planned.axes["op"]},
              {"backend", backend}};
  record.update(planned.axes);
  if (const auto threshold = planned.own_threshold(backend)) record["threshold"] = *threshold;
  record["unit"] = unit_of(*planned.variant);
  record.update(batch_facts(problem));
  return record;
}

Json cell_record(const PlannedProblem& planned, const std::optional<Problem>& problem,
                 const Cell& cell) {
  Json record = cell_definition(planned, problem, cell.backend);
  record["host"] = this_machine().host;
  record["status"] = name_of(cell.status.value());
  record["reason"] = cell.reason;
  if (cell.status == Status::ok) record.update(measurements(problem.value(), cell));
  if (cell.status == Status::skipped && cell.needed_bytes)
    record["needed_bytes"] = *cell.needed_bytes;
  if (cell.leaked_bytes) record["leaked_bytes"] = *cell.leaked_bytes;
  return record;
}

}  // namespace jagbench
