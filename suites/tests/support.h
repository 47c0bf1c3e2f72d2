#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <string>
#include <vector>

#include "impl/backends/backend.h"
#include "impl/core/error.h"
#include "impl/core/named.h"
#include "impl/core/random.h"
#include "impl/core/value.h"
#include "impl/kernels/kernel.h"

namespace jagbench {

using testing::ElementsAre;
using testing::HasSubstr;

/// The message that `body` is refused with.
template <class Body>
std::string refusal_of(const Body& body) {
  try {
    body();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(not refused)";
}

/// first, first + 1, ... in row-major order.
inline Tensor counting(const Dims& shape, double first = 0, DType dtype = DType::f32) {
  std::vector<double> values(static_cast<size_t>(shape.product()));
  std::iota(values.begin(), values.end(), first);
  return Tensor::of(shape, dtype, values);
}

/// Every item's elements, each item in row-major order.
inline std::vector<std::vector<double>> contents(const Ragged& batch) {
  std::vector<std::vector<double>> items;
  items.reserve(static_cast<size_t>(batch.size()));
  for (int64_t i = 0; i < batch.size(); ++i) items.push_back(batch.item(i).to_doubles());
  return items;
}
using Items = std::vector<std::vector<double>>;

inline const Op& op(const char* name) { return get_named(builtin_ops(), name, "op"); }

/// The usual backends must run every problem. Those that run only when named may decline some.
inline bool is_tested_on(const Backend& backend, const Problem& problem) {
  return !backend.only_if_named || !backend.why_unsupported(problem);
}

inline Tensor indices(const std::vector<int64_t>& values) { return Tensor::index(values); }

}  // namespace jagbench
