#include "harness/worker/check/support.h"

#include "harness/model/text/json.h"
#include "suites/cases/input_spec.h"

namespace jagbench {

Json support_of(const Catalog& catalog, const Backend& backend, const Op& op, Device device) {
  const Reference& reference = catalog.reference(op.name);
  const auto supports = [&](DType dtype, Pass pass) {
    const InputSpec input_spec{.op = op.name,
                               .dtype = dtype,
                               .pass = pass,
                               .lengths = Lengths({2, 1}),
                               .dim = 8,
                               .device = device};
    return op.has(pass) && !backend.why_unsupported(problem_of(input_spec, op, reference));
  };
  std::vector<std::string> dtypes;
  for (const DType dtype : reference.variants.front().dtypes) {
    if (supports(dtype, Pass::forward)) dtypes.push_back(name_of(dtype));
  }
  if (dtypes.empty()) return nullptr;
  return {{"dtypes", dtypes}, {"backward", supports(parse_dtype(dtypes.front()), Pass::backward)}};
}

}  // namespace jagbench
