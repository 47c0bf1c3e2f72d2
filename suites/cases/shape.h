#pragma once

#include <optional>
#include <string>
#include <vector>

#include "suites/cases/generated.h"

namespace jagbench {

/// A batch to try, whatever the op.
struct Shape {
  std::string name;
  std::vector<int64_t> lengths;
  int64_t dim;
  std::string pattern = "ordinary";
  std::optional<std::vector<int64_t>> widths{};
};

/// What the names of a variant's cases end with.
std::string name_ending_of(const Variant& variant);

/// The case of `shape` in `variant`. `input_spec` gives the dtype, the pass, the seed and the
/// device.
GeneratedCase case_of(const Reference& reference, const Variant& variant, const Shape& shape,
                      InputSpec input_spec);

}  // namespace jagbench
