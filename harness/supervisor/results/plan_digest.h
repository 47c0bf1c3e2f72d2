#pragma once

#include <fmt/core.h>

#include <string>

#include "suites/cases/random.h"

namespace jagbench {

/// A header's "plan": equal for the same cells, in any order.
class PlanDigest {
 public:
  void add(std::string_view cell_id) { sum_ += stable_hash(cell_id); }
  std::string text() const { return fmt::format("{:016x}", sum_); }

 private:
  uint64_t sum_ = 0;
};

}  // namespace jagbench
