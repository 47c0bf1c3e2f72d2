#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "impl/ops/op.h"
#include "suites/reference/reference.h"

namespace jagbench {

/// A problem with made-up elements, in a few numbers. Equal input specs give equal inputs anywhere.
struct InputSpec {
  std::string op;
  std::string variant{};  ///< One of the reference's.
  Params params{};        ///< On top of the variant's.
  DType dtype = DType::f32;
  Pass pass = Pass::forward;
  Lengths lengths{};
  int64_t dim = 0;
  std::string pattern = "ordinary";  ///< Of the ragged inputs' elements; see patterns.h.
  uint64_t seed = 0;
  // The rest are as in Sizes.
  std::optional<Lengths> widths{};
  std::map<std::string, int64_t> size_axes{};
  int64_t table_rows = Sizes().table_rows;
  /// It has no bearing on the inputs.
  Device device = Device::cpu;
};

/// Refuses what the op would.
Problem problem_of(const InputSpec& input_spec, const Op& op, const Reference& reference);

/// The inputs of `problem`, which is the input spec's. Ragged ones are lists.
Values make_inputs(const InputSpec& input_spec, const Problem& problem, const Reference& reference);

}  // namespace jagbench
