#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace jagbench {

/// How close to the oracle a result is, from the lower grade to the higher.
enum class Accuracy : uint8_t {
  /// As close as the textbook formula with each step rounded to the dtype, and its sums in f32.
  ordinary,
  /// As close as arithmetic in f32, or in f64, that is rounded to the dtype once.
  tight,
};

/// In the order of the enumeration.
inline const std::vector<std::string>& accuracy_names() {
  static const std::vector<std::string> names{"ordinary", "tight"};
  return names;
}

inline const std::string& name_of(Accuracy accuracy) {
  return accuracy_names()[static_cast<size_t>(accuracy)];
}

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
