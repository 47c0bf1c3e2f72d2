#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/model/assessment.h"
#include "harness/model/axes.h"
#include "suites/cases/generated.h"

namespace jagbench {

/// One way of putting a case to a backend.
struct Trial {
  Layout layout = Layout::contiguous;
  /// On a GPU, more than 1 means that the work is cut into tiny tiles.
  int threads = 1;
  Device device = Device::cpu;
};

/// Each of `layouts` at each of `threads`. Where a list is empty: every layout; 1, 2 and 7 threads,
/// or on a GPU 1 and 2.
std::vector<Trial> all_trials(const std::vector<Layout>& layouts = {},
                              const std::vector<int>& threads = {}, Device device = Device::cpu);
/// Every layout once, and each of 1, 2 and 7 threads at least once. Which goes with which depends
/// on `name`. On a GPU, where most layouts are copied at load, one list and one packed layout.
std::vector<Trial> rotating_trials(const std::string& name, Device device = Device::cpu);
/// Those of a generated case, given the lists that were asked for. There are none if the case has
/// one layout, which is `packed`, and `layouts` leaves that out.
std::vector<Trial> trials_of(const GeneratedCase& generated,
                             const std::vector<Layout>& layouts = {},
                             const std::vector<int>& threads = {});

enum class Outcome : uint8_t { passed, failed, unsupported };

inline Names names_for(Outcome /*any*/) { return {"passed", "failed", "unsupported"}; }

struct Verdict {
  Outcome outcome = Outcome::passed;
  std::string reason{};
  /// The one that failed, if one did.
  std::optional<Trial> trial{};
  /// If it passed: the lowest grade of its calls, and their largest error.
  Accuracy accuracy = Accuracy::tight;
  double error_ulps = 0;
};

}  // namespace jagbench
