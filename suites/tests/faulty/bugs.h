#pragma once

#include <vector>

#include "harness/model/assessment.h"
#include "suites/tests/faulty/tampering.h"

namespace jagbench::faulty {

/// A backend with one realistic bug, and its twin without it.
struct Bug {
  std::string name;
  /// Where the bug is. Both backends are meant only for this op and pass.
  std::string op;
  Pass pass;
  std::function<Backend(bool present)> make;
  /// The only dtype that it is in, if there is one.
  std::optional<DType> dtype{};
  /// Whether it takes a case of real size, or many calls, to show it.
  bool needs_size = false;
  /// The grade that it misses. Missing only tight is a bug in a built-in strategy, and in no other.
  Accuracy least = Accuracy::ordinary;
  /// Whether the op's first variant, which has most of the cases, cannot show it.
  bool needs_other_variant = false;
};

/// In layouts, launches and memory.
std::vector<Bug> bookkeeping_bugs();
/// In the mathematics, and in its precision.
std::vector<Bug> arithmetic_bugs();
/// In attention and the other ops of several stages.
std::vector<Bug> model_bugs();
/// In rms_norm, rope and the convolutions, and in the options of gelu and cross_entropy.
std::vector<Bug> layer_bugs();
/// In windows, paged caches, experts and decoder layers.
std::vector<Bug> decoder_bugs();
/// In what a parameter means.
std::vector<Bug> convention_bugs();
/// At real sizes, among masked logits, and in later calls.
std::vector<Bug> size_bugs();

inline std::vector<Bug> all_bugs() {
  std::vector<Bug> bugs;
  for (const auto kind : {bookkeeping_bugs, arithmetic_bugs, model_bugs, layer_bugs, decoder_bugs,
                          convention_bugs, size_bugs}) {
    for (Bug& bug : kind()) bugs.push_back(std::move(bug));
  }
  return bugs;
}

}  // namespace jagbench::faulty
