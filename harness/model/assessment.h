#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include "harness/model/text/enums.h"

namespace jagbench {

/// How close to the oracle a result is, from the lower grade to the higher.
enum class Accuracy : uint8_t {
  /// As close as the textbook formula with each step rounded to the dtype, and its sums in f32.
  ordinary,
  /// As close as arithmetic in f32, or in f64, that is rounded to the dtype once.
  tight,
};

inline Names names_for(Accuracy /*any*/) { return {"ordinary", "tight"}; }

/// What checking found of a backend's outputs.
struct Assessment {
  /// The first thing that is wrong. The grade and the error mean nothing if there is one.
  std::optional<std::string> fault{};
  /// Whether the fault is that the outputs were finished off the clock. They may be right.
  bool late = false;
  Accuracy accuracy = Accuracy::tight;
  /// The largest error, in units of the last place.
  double error_ulps = 0;

  /// Keeps the worse of the two in each respect.
  void add(const Assessment& other) {
    if (!fault) {
      fault = other.fault;
      late = other.late;
    }
    if (other.accuracy < accuracy) accuracy = other.accuracy;
    if (other.error_ulps > error_ulps) error_ulps = other.error_ulps;
  }
};

}  // namespace jagbench
