#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "impl/ops/op.h"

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
  /// Only for an output that is summed over blocks, of which `value` and `bound` are then one
  /// block's part: the sum of its terms' magnitudes. The checker adds the error of the whole sum.
  Matrix magnitude{};
};

/// What is known of a problem's values.
enum class Terms : uint8_t {
  any,
  /// Independent draws of one size, so that a sum's roundings fall either way.
  random,
};

/// How many roundoffs of the summed magnitudes a sum of `count` terms may be off by. The worst case
/// is one an addition, and equal, periodic or absorbed terms come near it. For random terms the
/// errors add up as the root, and this is about eight standard deviations of a left-to-right sum's.
inline double sum_growth(int64_t count, Terms terms) {
  const auto n = static_cast<double>(count);
  return std::clamp(n - 1, 0.0, terms == Terms::random ? 4 + 2 * std::sqrt(n) : n);
}

/// What the oracle is given: one item alone, or a block of its rows or columns.
struct OracleCall {
  const Problem& problem;
  FloatLimits limits;  ///< Of the type that kernels do their arithmetic in.
  Terms terms;
  int64_t item = 0;
  std::map<std::string, const Matrix*, std::less<>> inputs{};

  double growth(int64_t count) const { return sum_growth(count, terms); }
  bool has(std::string_view name) const { return inputs.contains(name); }
  const Matrix& operator[](std::string_view name) const { return *inputs.find(name)->second; }
};

/// Along which dim an item can be cut without changing the results for either part.
enum class Independent : uint8_t { rows, columns, neither };

/// One input that the harness should make up.
struct InputPlan {
  std::string name;
  bool ragged;
  Dims shape;  ///< If ragged, of one row.
  double scale = 1;
  /// If ragged, where they are not the batch's.
  std::optional<Lengths> lengths{};
  /// Gives each item a second ragged dim after its first.
  bool second_ragged_dim = false;
  /// Makes it an i64 vector of these.
  std::optional<std::vector<int64_t>> indices{};
};

/// One way of calling an op.
struct Variant {
  std::string name;
  std::function<std::vector<InputPlan>(const Lengths& batch, int64_t dim)> inputs;
  Params params{};
};

/// Gives the outputs of one pass, in the problem's order.
using Oracle = std::function<std::vector<Expected>(const OracleCall&)>;

/// All that the harness knows of an op: how to call it, and what must come out. It shares no code
/// with the kernels.
struct Reference {
  std::string name;
  Independent independent;
  Oracle forward;
  /// Sweeps use the first; checks use all.
  std::vector<Variant> variants;
  Oracle backward{};
};

const std::vector<Reference>& builtin_references();

}  // namespace jagbench
