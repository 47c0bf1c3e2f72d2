#include "impl/backends/backend.h"

#include "impl/backends/strategies.h"
#include "impl/core/error.h"

namespace jagbench {

const std::vector<Backend>& builtin_backends() {
  static const std::vector<Backend> all{
      strategies::padded(),   strategies::bucketed(), strategies::loop(),
      strategies::foreach (), strategies::jagged(),
  };
  return all;
}

Values call(const Backend& backend, const Op& op, const Values& inputs, const Params& params,
            const Context& context) {
  const Problem problem = make_problem(op, describe(inputs), params);
  if (const auto reason = backend.why_unsupported(problem)) {
    refuse("{} on {}: {}", op.name, backend.name, *reason);
  }
  const auto execution = backend.start(problem, context);
  execution->load(inputs);
  execution->plan();
  execution->run();
  return execution->outputs();
}

}  // namespace jagbench
