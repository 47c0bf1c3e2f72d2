#include "harness/sweep/requests.h"

#include "harness/results/machine.h"
#include "harness/text/json.h"
#include "harness/text/numbers.h"
#include "harness/worker/protocol.h"

namespace jagbench {
namespace {

std::optional<int64_t> count_in(const Json& count) {
  return count.is_null() ? std::nullopt : std::optional(count.get<int64_t>());
}

}  // namespace

double Limits::harness_seconds(const Op& op) const {
  return std::max(op.plugin.empty() ? kHarnessSeconds : 0, timeout_seconds);
}

bool Limits::skip_if_over(Cell& cell) const {
  if (cell.needed_bytes <= max_memory_bytes.value_or(INT64_MAX)) return false;
  cell.end(Status::skipped, fmt::format("{}, over the --max-memory of {}", needs(cell),
                                        format_bytes(static_cast<double>(*max_memory_bytes))));
  return true;
}

std::vector<std::string> timing_environment(int threads) {
  std::vector<std::string> environment{kHugePagesSetting};
  // For the libraries under a backend in Python, which take no count from a call.
  for (const char* name : {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"})
    environment.push_back(fmt::format("{}={}", name, threads));
  // Pinned, a waking thread cannot land on a core where its team-mate spins. With cores to spare
  // there is no need, and two sweeps would both be pinned to the first ones.
  if (threads > 1 && threads == cores_in_affinity_mask()) {
    environment.emplace_back("OMP_PROC_BIND=true");
  }
  return environment;
}

Json load_request(const BenchSetup& setup) {
  return {{"do", "load problem"},
          {"recipe", recipe_to_json(setup.recipe)},
          {"timing", timing_names()[static_cast<size_t>(setup.timing)]},
          {"layout", name_of(setup.layout)},
          {"threads", setup.threads},
          {"buckets", setup.buckets},
          {"cold_cache", setup.cold_cache},
          {"graph", setup.graph}};
}

int64_t most_calls(const BenchSetup& setup) {
  // The flush before each is off the clock, and may take far longer than the call.
  constexpr int64_t kMostColdCalls = 16;
  return setup.cold_cache ? kMostColdCalls : kMostCalls;
}

Status status_of(const WorkerFailure& failure) {
  switch (failure.kind) {
    case WorkerFailure::Kind::timeout: return Status::timeout;
    case WorkerFailure::Kind::out_of_memory: return Status::skipped;
    case WorkerFailure::Kind::unsupported: return Status::unsupported;
    default: return Status::crashed;
  }
}

std::string needs(const Cell& cell) {
  return fmt::format("needs {} bytes ({})", *cell.needed_bytes,
                     format_bytes(static_cast<double>(*cell.needed_bytes)));
}

void note_sized(const Json& sized, const Limits& limits, Cell& cell) {
  if (sized.contains("unsupported")) return cell.end(Status::unsupported, sized["unsupported"]);
  cell.needed_bytes = sized.at("bytes").get<int64_t>();
  limits.skip_if_over(cell);
}

void note_opened(const Json& opened, const Limits& limits, Cell& cell) {
  if (!opened.at("fault").is_null()) return cell.end(Status::wrong, opened["fault"]);
  cell.peak_bytes = opened.at("peak_bytes");
  cell.padding_bytes = count_in(opened.at("padding_bytes"));
  cell.workspace_bytes = count_in(opened.at("workspace_bytes"));
  // A gate's base may be a release that names no method.
  cell.memory_method = opened.value("memory_method", "allocator");
  cell.launches = count_in(opened.at("launches"));
  // A framework's need is known only once it has run.
  if (cell.padding_bytes) return;
  cell.needed_bytes = cell.peak_bytes;
  limits.skip_if_over(cell);
}

void note_rechecked(const Json& rechecked, Cell& cell) {
  const Json& fault = rechecked.at("fault");
  if (fault.is_null()) return cell.end(Status::ok);
  cell.end(Status::wrong, "after timing, on new values: " + string_of(fault));
}

}  // namespace jagbench
