#pragma once

#include <optional>

#include <cstdint>
#include <functional>
#include "harness/model/messages.h"
#include "harness/worker/check/backend_instance.h"
#include "harness/worker/measure/input_pair.h"

namespace jagbench {

/// The mean wall time of `calls` consecutive calls, in nanoseconds, by Google Benchmark.
double time_calls(const std::function<void()>& call, int64_t calls);

/// The lowest grade that passes. The built-in strategies are always held to tight.
Accuracy least_for(const Backend& backend, Accuracy asked);

/// A backend that is open on a problem, with what checking has found of its calls so far. Every
/// `pair` is the one whose first set it was opened on.
class TimedBackend {
 public:
  /// Sets the backend up and checks its first call. `backend` must outlive it.
  TimedBackend(const Backend& backend, const Problem& problem, const Context& context,
               Timing timing, Layout layout, InputPair& pair, Accuracy asked);

  BackendInstance& instance() { return instance_; }
  /// The worst of all its checked calls.
  const Assessment& assessment() const { return assessment_; }
  int64_t checked_calls() const { return checked_calls_; }
  /// The median of its turns so far. Empty on a GPU, and where the scheduler does not say.
  std::optional<double> preempted_share() const;
  bool updates_inputs() const { return updates_inputs_; }

  /// Checks a call on the first set, before there has been any on the second. `occasion` begins the
  /// text of a fault.
  void check_first_set(InputPair& pair, const char* occasion = "");
  /// The mean times of `calls` calls, after about `warm_up` untimed ones. The outputs of the last
  /// are checked, as often as that costs little. `cold` is as for `time_on_gpu`.
  request::Sample::Reply time_turn(InputPair& pair, int64_t warm_up, int64_t calls, bool cold);
  /// Checks up to `calls` more calls. It makes no more than two once `seconds` have passed.
  void check_repeats(InputPair& pair, int64_t calls, double seconds);
  /// The caches are in the same state for both of its calls.
  request::SampleReuse::Reply sample_reuse(const InputPair& pair);
  /// Checks a call on wholly other values. No pair is of any use afterwards.
  void check_on(const Values& inputs, const Expectation& expectation, const char* occasion);

 private:
  BackendInstance::Assessor assessor(InputPair& pair) const;
  void note(Assessment found, const char* occasion);
  double time_rewritten(const InputPair& pair, bool unseen);

  const Backend& backend_;
  BackendInstance instance_;
  Accuracy least_;
  int threads_;
  /// Null on the cpu.
  Gpu* gpu_;
  /// The outputs of a timed call are unknown if earlier calls have updated its inputs.
  std::string later_hint_;
  bool updates_inputs_;
  std::optional<InputSwitch> switch_;
  Assessment assessment_;
  int64_t checked_calls_ = 0;
  int64_t turns_ = 0;
  double turns_ns_ = 0;
  double checks_ns_ = 0;
  std::vector<double> preempted_shares_;
  Random random_{0, "timed backend"};
};

}  // namespace jagbench
