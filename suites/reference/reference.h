#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "impl/ops/operand.h"
#include "impl/ops/params.h"

namespace jagbench {

/// Row-major float64. A vector is one row.
struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<double> values;
};

/// A bound that any result meets, for where a correct kernel may overflow on the way.
inline constexpr double kUnconstrained = -1;

/// One output of the oracle.
struct Expected {
  Matrix value;
  /// For each element, how far a correct kernel may be from `value` before its final rounding.
  Matrix bound;
};

/// What the oracle is given: one item alone, or a block of its rows or columns.
struct OracleCall {
  const Params& params;
  FloatLimits limits;  ///< Of the type that kernels do their arithmetic in.
  std::map<std::string, const Matrix*, std::less<>> inputs{};

  bool has(std::string_view name) const { return inputs.contains(name); }
  const Matrix& operator[](std::string_view name) const { return *inputs.find(name)->second; }
};

/// Along which dim an item can be cut without changing the results for either part.
enum class Independent : uint8_t { rows, columns };

/// One input that the harness should make up.
struct InputPlan {
  std::string name;
  bool ragged;
  Dims shape;  ///< If ragged, of one row.
  double scale = 1;
};

/// One way of calling an op.
struct Variant {
  std::string name;
  std::function<std::vector<InputPlan>(int64_t batch, int64_t dim)> inputs;
  Params params{};
};

/// All that the harness knows of an op: how to call it, and what must come out. It shares no code
/// with the kernels.
struct Reference {
  std::string name;
  Independent independent;
  /// The outputs in the op's order.
  std::function<std::vector<Expected>(const OracleCall&)> oracle;
  /// Sweeps use the first; checks use all.
  std::vector<Variant> variants;
};

const std::vector<Reference>& builtin_references();

}  // namespace jagbench
