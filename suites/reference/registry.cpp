#include "suites/reference/definitions.h"

namespace jagbench {

Variant references::rows_only() {
  return {"", [](int64_t /*batch*/, int64_t dim) {
            return std::vector<InputPlan>{{"x", true, {dim}}};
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
      softmax(),
      layer_norm(),
      linear(),
  };
  return all;
}

}  // namespace jagbench
