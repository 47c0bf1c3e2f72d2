#include "harness/supervisor/run/requests.h"

#include "harness/model/protocol.h"
#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/results/machine.h"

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

void Limits::bind(Worker& worker, const Json& loaded) const {
  // For what a framework sets up or compiles. The cell's own peak is held to the limit exactly.
  constexpr double kSetUpBytes = 512 << 20;
  if (!max_memory_bytes || loaded.contains("card")) return;
  const auto limit = static_cast<double>(*max_memory_bytes);
  const double growth = limit + loaded.at("overhead_bytes").get<double>() + kSetUpBytes;
  worker.limit_growth(static_cast<int64_t>(std::min(growth, 0x1p62)),
                      fmt::format("it was stopped when its process had grown by {}, far over the "
                                  "--max-memory of {}",
                                  format_bytes(growth), format_bytes(limit)));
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

Json load_request(const ProblemSetup& setup) {
  return {{"do", "load problem"},
          {"input_spec", input_spec_to_json(setup.input_spec)},
          {"timing", timing_names()[static_cast<size_t>(setup.timing)]},
          {"layout", name_of(setup.layout)},
          {"threads", setup.threads},
          {"buckets", setup.buckets},
          {"cold_cache", setup.cold_cache},
          {"graph", setup.graph}};
}

int64_t most_calls(const ProblemSetup& setup) {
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

bool note_fault(const Json& checked, Cell& cell) {
  if (checked.at("fault").is_null()) return false;
  cell.end(checked.value("late", false) ? Status::invalid : Status::wrong, checked["fault"]);
  return true;
}

void note_opened(const Json& opened, const Limits& limits, Cell& cell) {
  if (note_fault(opened, cell)) return;
  cell.peak_bytes = opened.at("peak_bytes");
  cell.padding_bytes = count_in(opened.at("padding_bytes"));
  cell.workspace_bytes = count_in(opened.at("workspace_bytes"));
  // A gate's base may be a release that names no method.
  cell.memory_method = opened.value("memory_method", "allocator");
  cell.launches = count_in(opened.at("launches"));
  if (cell.resident_bytes > cell.peak_bytes + cell.resident_slack) {
    cell.peak_bytes = *cell.resident_bytes;
    cell.padding_bytes = cell.workspace_bytes = std::nullopt;
    cell.memory_method = "resident";
  }
  // A framework's need is known only once it has run.
  if (cell.padding_bytes) return;
  cell.needed_bytes = cell.peak_bytes;
  limits.skip_if_over(cell);
}

void note_rechecked(const Json& rechecked, Cell& cell) {
  if (note_fault(rechecked, cell)) return;
  cell.accuracy = rechecked.value("accuracy", Accuracy::tight);
  cell.error_ulps = rechecked.value("error_ulps", 0.0);
  cell.checked_calls = rechecked.value("checked_calls", 0);
  cell.end(Status::ok);
}

}  // namespace jagbench
