#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

/// `other` with as many rows as x: a dense one has a single row for the item.
Array other_rows(const OracleCall& call) {
  const auto other = array_of(call["other"]);
  return other.replicate(other.rows() == call["x"].rows ? 1 : call["x"].rows, 1);
}

std::vector<Expected> rounded_once(const Array& y, const OracleCall& call) {
  return {expected(y, call.limits.roundoff * y.abs() + call.limits.smallest_normal)};
}

std::vector<Variant> variants() {
  using Inputs = std::vector<InputPlan>;
  return {
      {"",
       [](int64_t /*batch*/, int64_t dim) {
         return Inputs{{"x", true, {dim}}, {"other", true, {dim}}};
       }},
      {"one row for all",
       [](int64_t /*batch*/, int64_t dim) {
         return Inputs{{"x", true, {dim}}, {"other", false, {dim}}};
       }},
      {"one row an item",
       [](int64_t batch, int64_t dim) {
         return Inputs{{"x", true, {dim}}, {"other", false, {batch, 1, dim}}};
       }},
  };
}

}  // namespace

Reference add() {
  const auto oracle = [](const OracleCall& call) {
    return rounded_once(array_of(call["x"]) + other_rows(call), call);
  };
  return {"add", Independent::rows, oracle, variants()};
}

Reference mul() {
  const auto oracle = [](const OracleCall& call) {
    return rounded_once(array_of(call["x"]) * other_rows(call), call);
  };
  return {"mul", Independent::rows, oracle, variants()};
}

}  // namespace jagbench::references
