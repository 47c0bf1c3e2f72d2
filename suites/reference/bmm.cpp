#include "suites/reference/products.h"

namespace jagbench::references {
namespace {

using Inputs = std::vector<InputPlan>;

/// left right'.
Expected product(const Array& left, const Array& right, const OracleCall& call) {
  return affine(left, right, RowArray::Zero(right.rows()), call);
}

Expected summed_over_rows(const OracleCall& call, const char* right) {
  return product(array_of(call["x"]).transpose(), array_of(call[right]).transpose(), call);
}

Variant with_own_matrix(std::string name, int64_t more_columns) {
  return {std::move(name), [=](const Sizes& sizes) {
            return Inputs{
                {"x", true, {sizes.dim}},
                {"other", false, {sizes.lengths.size(), sizes.dim, sizes.dim + more_columns}}};
          }};
}

Variant with_rows(std::string name, int64_t more_columns) {
  return {std::move(name), [=](const Sizes& sizes) {
            return Inputs{{"x", true, {sizes.dim}}, {"other", true, {sizes.dim + more_columns}}};
          }};
}

/// `variant` with one side of its product fixed, so that the other can be very wide at little cost.
Variant narrowed(Variant variant, bool depth) {
  variant.name = depth ? "three inputs" : "three columns";
  variant.inputs = [inputs = variant.inputs, depth](const Sizes& sizes) {
    Inputs plans = inputs(sizes);
    Dims& other = plans[1].shape;
    if (depth) plans[0].shape[0] = 3;
    if (!depth || other.rank() > 1) other[other.rank() - (depth ? 2 : 1)] = 3;
    return plans;
  };
  return variant;
}

}  // namespace

Reference bmm() {
  return {
      .name = "bmm",
      .independent = Independent::rows,
      .forward =
          [](const OracleCall& call) {
            return std::vector{
                product(array_of(call["x"]), array_of(call["other"]).transpose(), call)};
          },
      .variants = {with_own_matrix("", 0), with_own_matrix("wider", 13),
                   narrowed(with_own_matrix("", 0), true), narrowed(with_own_matrix("", 0), false)},
      .backward =
          [](const OracleCall& call) {
            return std::vector{product(array_of(call["grad_y"]), array_of(call["other"]), call),
                               summed_over_rows(call, "grad_y")};
          },
      .whole_backward = true};
}

Reference bmm_tn() {
  return {.name = "bmm_tn",
          .independent = Independent::neither,
          .forward =
              [](const OracleCall& call) { return std::vector{summed_over_rows(call, "other")}; },
          .variants = {with_rows("", 0), with_rows("wider", 13), narrowed(with_rows("", 0), true),
                       narrowed(with_rows("", 0), false)},
          .sums_rows = true};
}

Reference bmm_nt() {
  const auto inputs = [](const Sizes& sizes) {
    return Inputs{{"x", true, {sizes.dim}}, {"other", true, {sizes.dim}, 1, sizes.widths}};
  };
  const auto other_lengths = [inputs](Sizes sizes) {
    sizes.widths = sizes.widths.value_or(backwards(sizes.lengths));
    return inputs(sizes);
  };
  return {.name = "bmm_nt",
          .independent = Independent::rows,
          .forward =
              [](const OracleCall& call) {
                return std::vector{product(array_of(call["x"]), array_of(call["other"]), call)};
              },
          .variants = {{"", inputs, {}, {.second_batch = true}}, {"other lengths", other_lengths}},
          .whole_inputs = {"other"}};
}

}  // namespace jagbench::references
