#include "harness/worker/measure/timed_backend.h"

#include "harness/worker/check/constants.h"

#include <chrono>
#include <cmath>

#include <benchmark/benchmark.h>
#include <exception>
#include <stdexcept>
#include "harness/model/catalog.h"
#include "harness/model/statistics.h"
#include "harness/worker/measure/core_limit.h"
#include "harness/worker/measure/gpu_timing.h"
#include "harness/worker/measure/preemption.h"
#include "impl/core/named.h"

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

constexpr const char* kOnARepeat = "on a later call, after a few inputs had changed: ";

template <class Work>
double nanoseconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

/// Flips the last bits of each element at random. That leaves signs and sizes alone, so it changes
/// no branch that an honest kernel takes.
void add_noise(const Tensor& contiguous, Random& random) {
  const int64_t size = size_of(contiguous.dtype());
  const uint8_t mask = size > 2 ? 0xff : 3;
  auto* lowest = contiguous.data_as<uint8_t>();
  uint64_t bits = 0;
  for (int64_t i = 0, count = contiguous.elements(); i < count; ++i, bits >>= 8) {
    if (i % 8 == 0) bits = random.next();
    lowest[i * size] ^= static_cast<uint8_t>(bits) & mask;
  }
}

/// Other indices would miss the cache, and a whole new order would upset the branch predictor. Both
/// are honest costs, so an item's indices become new by one swap of neighbours.
void swap_two_indices(const Tensor& contiguous, Random& random) {
  if (contiguous.elements() < 2) return;
  int64_t* first = contiguous.data_as<int64_t>() + random.below(contiguous.elements() - 1);
  std::swap(first[0], first[1]);
}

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

Accuracy least_for(const Backend& backend, Accuracy asked) {
  return backend.plugin.empty() ? Accuracy::tight : asked;
}

TimedBackend::TimedBackend(const Backend& backend, const Problem& problem, const Context& context,
                           Timing timing, Layout layout, InputPair& pair, Accuracy asked)
    : backend_(backend),
      instance_(backend, problem, context, timing, layout, pair.inputs(0)),
      least_(least_for(backend, asked)),
      threads_(context.threads.count),
      gpu_(gpu_of(context.allocator)),
      later_hint_(kept_weights_hint(backend, problem, !context.constants.empty())),
      updates_inputs_(std::ranges::any_of(problem.outputs, [&](const Operand& output) {
        return problem.updates_in_place(output.name);
      })) {
  check_first_set(pair);
  if (!assessment_.fault) switch_.emplace(pair, instance_.input_views());
}

BackendInstance::Assessor TimedBackend::assessor(InputPair& pair) const {
  return [&pair, side = switch_ ? switch_->side() : 0, least = least_](const Values& outputs) {
    return pair.assess(side, outputs, least);
  };
}

void TimedBackend::note(Assessment found, const char* occasion) {
  ++checked_calls_;
  if (found.fault && !found.late)
    found.fault = occasion + *found.fault + (checked_calls_ > 1 ? later_hint_ : "");
  assessment_.add(found);
}

void TimedBackend::check_first_set(InputPair& pair, const char* occasion) {
  note(instance_.checked_call(pair.inputs(0), true, assessor(pair)), occasion);
}

request::Sample::Reply TimedBackend::time_turn(InputPair& pair, int64_t warm_up, int64_t calls,
                                               bool cold) {
  instance_.restore(pair.inputs(0));
  instance_.begin_turn();
  // With an even number of calls, every turn would end on the same set.
  if (warm_up > 0) warm_up += turns_++ % 2;
  const auto call = [this] {
    switch_->flip();
    instance_.call();
  };
  std::optional<CoreLimit> limit;
  if (!backend_.plugin.empty() && gpu_ == nullptr) limit.emplace(threads_);
  // Before the warm-up, since a pause just before the timed calls would put idle threads to sleep.
  const auto before = gpu_ == nullptr ? std::optional(SchedulerReading::now()) : std::nullopt;
  for (int64_t left = warm_up; left > 0; --left) call();
  const request::Sample::Reply times =
      gpu_ != nullptr ? time_on_gpu(*gpu_, instance_, calls, cold, [this] { switch_->flip(); })
                      : request::Sample::Reply{time_calls(call, calls)};
  const auto share =
      before ? jagbench::preempted_share(*before, SchedulerReading::now(), threads_) : std::nullopt;
  if (share) preempted_shares_.push_back(*share);
  limit.reset();

  turns_ns_ += times.ns * static_cast<double>(warm_up + calls);
  const double affordable_ns = turns_ns_ * (is_users(backend_.plugin) ? 1 : 0.05);
  if (!assessment_.fault && !updates_inputs_ && pair.has_expectation(1) &&
      checks_ns_ <= affordable_ns) {
    checks_ns_ +=
        nanoseconds_of([&] { note(instance_.assess_last_call(assessor(pair)), kOnARepeat); });
  }
  return times;
}

std::optional<double> TimedBackend::preempted_share() const {
  if (preempted_shares_.empty()) return std::nullopt;
  return std::round(median_of(preempted_shares_) * 1000) / 1000;
}

void TimedBackend::check_repeats(InputPair& pair, int64_t calls, double seconds) {
  instance_.begin_turn();
  double spent_ns = 0;
  for (int64_t made = 0; made < calls && !assessment_.fault; ++made) {
    if (made >= 2 && spent_ns > seconds * 1e9) break;
    spent_ns += nanoseconds_of([&] {
      switch_->flip();
      // Poison shows what was not written, and its absence what is written only over poison.
      const bool poison = random_.below(2) == 0;
      note(instance_.watched_call(pair.inputs(0), poison, assessor(pair)), kOnARepeat);
    });
  }
}

double TimedBackend::time_rewritten(const InputPair& pair, bool unseen) {
  const auto rewrite = [&](bool noisy) {
    switch_->set(0);
    for (const Value& input : pair.inputs(0)) {
      if (instance_.is_constant(input.name)) continue;
      const Value& view = get_named(instance_.input_views(), input.name, "input");
      for (int64_t i = 0; i < input.tensor_count(); ++i) {
        const Tensor tensor = contiguous_copy(input.tensor(i));
        if (noisy && tensor.dtype() != DType::i64) add_noise(tensor, random_);
        // Dense indices give the problem its shape.
        if (noisy && tensor.dtype() == DType::i64 && input.is_ragged())
          swap_two_indices(tensor, random_);
        copy(tensor, view.tensor(i));
      }
    }
  };
  // These calls give a cache what the timed calls gave it, even if an earlier sample has emptied
  // it.
  rewrite(false);
  for (int call = 0; call < 3; ++call) {
    switch_->flip();
    instance_.call();
  }
  rewrite(unseen);
  instance_.wait();
  return nanoseconds_of([&] { instance_.call(); });
}

request::SampleReuse::Reply TimedBackend::sample_reuse(const InputPair& pair) {
  instance_.begin_turn();
  const bool unseen_first = random_.below(2) == 0;
  const double first = time_rewritten(pair, unseen_first);
  const double second = time_rewritten(pair, !unseen_first);
  return unseen_first ? request::SampleReuse::Reply{second, first}
                      : request::SampleReuse::Reply{first, second};
}

void TimedBackend::check_on(const Values& inputs, const Expectation& expectation,
                            const char* occasion) {
  if (assessment_.fault) return;
  instance_.replace_inputs(inputs);
  // Without poison, so that nothing tells this call from a timed one.
  note(instance_.checked_call(
           inputs, false,
           [&](const Values& outputs) { return expectation.assess(outputs, least_); }),
       occasion);
}

}  // namespace jagbench
