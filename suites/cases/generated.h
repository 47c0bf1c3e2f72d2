#pragma once

#include <string>
#include <vector>

#include "suites/cases/input_spec.h"

namespace jagbench {

/// How a generated case is put to a backend, and where its expected values come from.
enum class Judge : uint8_t {
  oracle,
  /// Central differences of the oracle's forward pass, in float64.
  differences,
  /// The oracle, on a sample of a batch too large to go through more than once.
  sample,
  /// The oracle, on a batch that is large enough to be worth only one call in one layout.
  one_call,
  /// The oracle, on each of hundreds of calls in one layout.
  many_calls,
  /// The oracle, also on later executions at the same addresses with other lengths.
  other_lengths,
};

struct GeneratedCase {
  std::string name;
  InputSpec input_spec;
  Judge judge = Judge::oracle;
  /// The built-in strategies and the peers have one code for all dtypes and variants, so they are
  /// spared some costly cases that a plug-in, which may have only one of those, needs.
  bool plugins_only = false;
  /// If not empty, the name of a case that leaves this one nothing to show once it has passed.
  std::string fallback_for{};

  bool has_one_layout() const { return judge == Judge::one_call || judge == Judge::many_calls; }
};

/// The conformance cases of one op, dtype and pass: every family of faults, in each of its
/// variants. A GPU has some more, for the sizes of its own packs and tiles. The simulator is too
/// slow for those of real sizes.
std::vector<GeneratedCase> generated_cases(const Op& op, const Reference& reference, DType dtype,
                                           Pass pass, uint64_t seed, Device device = Device::cpu);

/// Batches of more than 2^31 elements, for the ops that can be tried on one in 16 GB.
std::vector<GeneratedCase> large_cases(const Reference& reference, uint64_t seed);

}  // namespace jagbench
