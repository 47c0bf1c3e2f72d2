#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

/// `other` with as many rows as x: a dense one has a single row for the item.
Array other_rows(const OracleCall& call) {
  const auto other = array_of(call["other"]);
  return other.replicate(other.rows() == call["x"].rows ? 1 : call["x"].rows, 1);
}

std::vector<Expected> rounded_once(const Array& y, const OracleCall& call) {
  return {expected(y, one_rounding(y, call.limits))};
}

/// `terms` is grad_other before any sum over what it was broadcast along.
std::vector<Expected> gradients(const Array& grad_x, const Array& terms, const OracleCall& call) {
  const Array errors = one_rounding(terms, call.limits);
  return {expected(grad_x, one_rounding(grad_x, call.limits)),
          call.problem.input("other").is_ragged() ? expected(terms, errors)
                                                  : with_steps(summed(terms, errors), call, [&] {
                                                      return column_norms(one_step(terms, call));
                                                    })};
}

std::vector<Variant> variants() {
  using Inputs = std::vector<InputPlan>;
  return {
      {"",
       [](const Sizes& sizes) {
         return Inputs{{"x", true, {sizes.dim}}, {"other", true, {sizes.dim}}};
       }},
      {"one row for all",
       [](const Sizes& sizes) {
         return Inputs{{"x", true, {sizes.dim}}, {"other", false, {sizes.dim}}};
       }},
      {"one row an item",
       [](const Sizes& sizes) {
         return Inputs{{"x", true, {sizes.dim}},
                       {"other", false, {sizes.lengths.size(), 1, sizes.dim}}};
       }},
  };
}

}  // namespace

Reference add() {
  const auto oracle = [](const OracleCall& call) {
    return rounded_once(array_of(call["x"]) + other_rows(call), call);
  };
  const auto backward = [](const OracleCall& call) {
    return gradients(array_of(call["grad_y"]), array_of(call["grad_y"]), call);
  };
  return {"add", Independent::rows, oracle, variants(), backward};
}

Reference mul() {
  const auto oracle = [](const OracleCall& call) {
    return rounded_once(array_of(call["x"]) * other_rows(call), call);
  };
  const auto backward = [](const OracleCall& call) {
    const auto grad_y = array_of(call["grad_y"]);
    return gradients(grad_y * other_rows(call), grad_y * array_of(call["x"]), call);
  };
  return {"mul", Independent::rows, oracle, variants(), backward};
}

}  // namespace jagbench::references
