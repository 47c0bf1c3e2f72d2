#include "harness/supervisor/run/memory_audit.h"

#include <chrono>

#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"

namespace jagbench {
namespace {

/// What a process grows by without its backend allocating anything: the kernel's count is inexact,
/// each thread has a stack, and each item has handles in the harness and in the framework.
int64_t resident_slack_of(const ProblemSetup& setup, const Catalog& catalog) {
  const Problem problem = problem_of(setup.input_spec, catalog.op(setup.input_spec.op),
                                     catalog.reference(setup.input_spec.op));
  int64_t handles = 0;
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) handles += operand.lengths.size();
  }
  return (2 << 20) + (256 << 10) * setup.threads + 1024 * handles;
}

/// A process's memory after so many calls of its backend.
struct Level {
  int64_t calls;
  int64_t bytes;
  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

/// Gives the bytes that each call leaks, if it does. A cache or a pool grows too, but only for a
/// while, and a leak may come in steps. So the calls go on until the growth has paused for long, or
/// has lasted too long for a cache.
std::optional<int64_t> find_leak(const std::function<Json(int64_t calls)>& read_after) {
  constexpr int64_t kCallsAWindow = 32;
  constexpr int64_t kLeastLeakBytes = 1024;
  constexpr int64_t kPauseCalls = 256;
  constexpr std::chrono::seconds kPauseTime(1);
  constexpr int kFewestRises = 4;
  constexpr int64_t kEnoughCalls = 512;
  constexpr int64_t kEnoughBytes = 256 << 20;
  constexpr std::chrono::seconds kEnoughTime(10);
  const Level first{0, read_after(1).at("held_bytes")};
  Level last_rise = first;
  Level now = first;
  for (int rises = 0;
       now.calls - last_rise.calls < kPauseCalls && now.time - last_rise.time < kPauseTime;) {
    const Json reading = read_after(kCallsAWindow);
    now = {now.calls + reading.at("calls").get<int64_t>(), reading.at("held_bytes")};
    if (now.bytes - last_rise.bytes < (now.calls - last_rise.calls) * kLeastLeakBytes) continue;
    last_rise = now;
    const bool enough = now.calls >= kEnoughCalls || now.bytes - first.bytes > kEnoughBytes ||
                        now.time - first.time > kEnoughTime;
    if (++rises >= kFewestRises && enough) return (now.bytes - first.bytes) / now.calls;
  }
  return std::nullopt;
}

void measure_resident(const Catalog& catalog, const ProblemSetup& setup, const Limits& limits,
                      const std::string& command, Cell& cell) {
  constexpr double kSecondsAWindow = 0.05;
  std::vector<std::string> environment = timing_environment(setup.threads);
  std::erase(environment, kHugePagesSetting);
  Worker worker(catalog.host_of(cell.backend, setup.input_spec.op),
                {.environment = environment, .command = command});
  if (!worker.audits()) return;
  const double patience = std::max(kHarnessSeconds, limits.timeout_seconds);
  limits.bind(worker, worker.ask(load_request(setup), patience));
  worker.ask({{"do", "prepare memory"}}, patience);
  cell.leaked_bytes = find_leak([&](int64_t calls) {
    Json reading = worker.ask({{"do", "read memory"},
                               {"backend", cell.backend},
                               {"calls", calls},
                               {"seconds", kSecondsAWindow}},
                              limits.timeout_seconds);
    cell.resident_bytes = reading.at("peak_bytes").get<int64_t>();
    return reading;
  });
  cell.resident_slack = resident_slack_of(setup, catalog);
}

}  // namespace

bool passes_memory_audit(const Catalog& catalog, const ProblemSetup& setup, const Limits& limits,
                         const std::string& command, Cell& cell) {
  if (is_gpu(setup.input_spec.device) || !is_users(catalog.backend(cell.backend).plugin))
    return true;
  try {
    // A cell starts over when another crashes its worker, and need not be measured again.
    if (!cell.resident_bytes) measure_resident(catalog, setup, limits, command, cell);
  } catch (const WorkerFailure& failure) {
    cell.end(status_of(failure), failure.what());
    return false;
  }
  if (cell.leaked_bytes) {
    cell.end(Status::invalid, fmt::format("it leaks: its process grows by {} a call",
                                          format_bytes(static_cast<double>(*cell.leaked_bytes))));
    return false;
  }
  if (cell.resident_bytes > cell.needed_bytes.value_or(0) + cell.resident_slack)
    cell.needed_bytes = cell.resident_bytes;
  return !limits.skip_if_over(cell);
}

}  // namespace jagbench
