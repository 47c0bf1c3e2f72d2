#pragma once

#include <map>
#include <optional>
#include <string>

#include "harness/model/catalog.h"
#include "harness/model/messages.h"
#include "harness/worker/measure/timed_backend.h"
#include "impl/kernels/gpu.h"
#include "suites/cases/input_spec.h"

namespace jagbench {

/// Shares of a problem's output.
struct Coverage {
  /// What the oracle has computed.
  double checked;
  /// What is held to any bound.
  double compared;
};

/// One problem in a worker, and the backends that are open on it. They share its inputs and one run
/// of the oracle.
class ProblemFixture {
 public:
  /// Allocates nothing large. `catalog` must outlive the fixture.
  ProblemFixture(const Catalog& catalog, ProblemSetup setup);

  const Problem& problem() const { return problem_; }
  const ProblemSetup& setup() const { return setup_; }
  Weights weights() const { return setup_.axes.weights.value_or(Weights::changing); }
  /// Null on the cpu.
  Gpu* gpu() const { return gpu_if_any(problem_.device); }
  /// About what the harness itself holds on the host, beside the backends.
  int64_t overhead_bytes() const;
  MemoryUse predict_memory(const Backend& backend) const;

  /// With a fresh allocator and fresh constants.
  Context context() const;
  Values make_inputs(uint64_t seed) const;

  /// Makes the inputs and runs the oracle, on a small share of the output if it is to be `brief`.
  /// Without `repeats`, only a backend's first call can be checked.
  Coverage prepare(bool brief, bool repeats);
  /// The same with a smaller share, and other values of all but the constants, for `recheck`.
  void renew();
  /// From `prepare` until `renew`.
  InputPair& inputs() { return pair_.value(); }

  /// Sets the backend up and checks it. One that has a fault is closed again.
  Assessment open(const Backend& backend, Accuracy asked);
  TimedBackend& opened(const Backend& backend) { return opened_.at(backend.name); }
  /// Checks an open backend on the renewed values.
  void recheck(const Backend& backend);
  void close(const Backend& backend) { opened_.erase(backend.name); }

  /// The backend, on inputs of its own and without an oracle. It is set up when it is first wanted.
  BackendInstance& unchecked(const Backend& backend);

 private:
  double oracle_budget() const;
  /// Past the oracle's budget, a witness covers the rest of the output.
  Expectation whole_expectation(const Values& values, double budget) const;
  Values witness_of(const Values& values) const;

  ProblemSetup setup_;
  const Reference& reference_;
  Problem problem_;
  std::optional<InputPair> pair_;
  Values renewed_inputs_;
  std::optional<Expectation> renewed_;
  std::map<std::string, TimedBackend> opened_;
  std::map<std::string, BackendInstance> unchecked_;
};

}  // namespace jagbench
