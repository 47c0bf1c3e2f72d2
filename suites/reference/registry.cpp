#include "suites/reference/definitions.h"

namespace jagbench {

Variant references::rows_only(std::string name, Params params) {
  return {std::move(name),
          [](const Lengths& /*batch*/, int64_t dim) {
            return std::vector<InputPlan>{{"x", true, {dim}}};
          },
          std::move(params)};
}

Variant references::two_ragged_dims() {
  return {"two ragged dims", [](const Lengths& /*batch*/, int64_t dim) {
            return std::vector<InputPlan>{
                {.name = "x", .ragged = true, .shape = {dim}, .second_ragged_dim = true}};
          }};
}

const std::vector<Reference>& builtin_references() {
  using namespace references;
  static const std::vector<Reference> all{
      pointwise("relu"),
      pointwise("gelu"),
      pointwise("silu"),
      pointwise("sin"),
      pointwise("cos"),
      pointwise("exp"),
      chain(),
      add(),
      mul(),
      sum(),
      mean(),
      max(),
      var(),
      sentence_embedding(),
      cumsum(),
      softmax(),
      layer_norm(),
      linear(),
      to_padded(),
      from_padded(),
      cat(),
      cast(),
  };
  return all;
}

}  // namespace jagbench
