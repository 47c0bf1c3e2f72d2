#include "harness/worker/measure/timer.h"

#include <benchmark/benchmark.h>

#include <exception>
#include <stdexcept>

namespace jagbench {
namespace {

/// Google Benchmark's own reporter prints, and crashes when it is used twice.
class LastRun final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration || run.iterations == 0) continue;
      nanoseconds = run.real_accumulated_time * 1e9 / static_cast<double>(run.iterations);
    }
  }

  double nanoseconds = 0;
};

}  // namespace

double time_calls(const std::function<void()>& call, int64_t calls) {
  std::exception_ptr failure;
  const auto body = [&](benchmark::State& state) {
    while (state.KeepRunning()) {
      try {
        if (!failure) call();
      } catch (...) {
        failure = std::current_exception();
      }
    }
  };
  benchmark::ClearRegisteredBenchmarks();
  // The count is fixed because the supervisor drives the rounds, and the clock is the wall's
  // because the default is one thread's CPU time.
  benchmark::RegisterBenchmark("cell", body)->Iterations(calls)->Repetitions(1)->UseRealTime();
  LastRun reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter, "cell");
  if (failure) std::rethrow_exception(failure);
  if (reporter.nanoseconds <= 0) throw std::runtime_error("Google Benchmark measured no time");
  return reporter.nanoseconds;
}

}  // namespace jagbench
