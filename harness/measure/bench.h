#pragma once

#include <map>
#include <optional>
#include <string>

#include "harness/catalog.h"
#include "harness/check/subject.h"
#include "impl/kernels/card.h"
#include "suites/cases/recipe.h"

namespace jagbench {

struct BenchSetup {
  Recipe recipe;
  Timing timing = Timing::op;
  Layout layout = Layout::contiguous;
  int threads = 1;
  int64_t buckets = 1;
  /// Only on a card.
  bool cold_cache = false;
  bool graph = false;
};

/// One problem in a worker, and the backends that are open on it. They share its inputs and one run
/// of the oracle.
class Bench {
 public:
  /// Allocates nothing large. `catalog` must outlive the bench.
  Bench(const Catalog& catalog, BenchSetup setup);

  const Problem& problem() const { return problem_; }
  const BenchSetup& setup() const { return setup_; }
  /// Null on the cpu.
  Card* card() const { return card_if_any(problem_.device); }
  /// About what the harness itself holds on the host, beside the backends.
  int64_t overhead_bytes() const;
  MemoryUse predict_memory(const Backend& backend) const;

  /// Makes the inputs and runs the oracle. Returns the share of the output that it covers, which
  /// is small if it is to be `brief`.
  double prepare(bool brief = false);
  /// The same with other values and a smaller share, for `recheck`.
  void renew();

  /// Sets the backend up and checks it. One that is wrong is closed again, and its fault returned.
  std::optional<std::string> open(const Backend& backend);
  Subject& subject(const Backend& backend) { return subjects_.at(backend.name); }
  /// Undoes what an open backend's calls have updated in place.
  void restore(const Backend& backend) { subject(backend).restore(inputs_); }
  /// Checks an open backend on the renewed values, and closes it.
  std::optional<std::string> recheck(const Backend& backend);

 private:
  Context context() const;
  void make_expectation(uint64_t seed, double budget);

  BenchSetup setup_;
  const Reference& reference_;
  Problem problem_;
  Values inputs_;
  std::optional<Expectation> expectation_;
  std::map<std::string, Subject> subjects_;
};

}  // namespace jagbench
