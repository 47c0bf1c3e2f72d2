#include "impl/backends/backend.h"

#include "impl/backends/strategies.h"

namespace jagbench {

const std::vector<Backend>& builtin_backends() {
  static const std::vector<Backend> all{
      strategies::padded(),   strategies::bucketed(), strategies::loop(),
      strategies::foreach (), strategies::jagged(),
  };
  return all;
}

}  // namespace jagbench
