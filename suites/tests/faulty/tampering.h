#pragma once

#include <functional>
#include <string>

#include "impl/backends/backend.h"

namespace jagbench::faulty {

/// What a tampered backend has in hand during one `run`.
struct Call {
  Execution& inner;
  const Problem& problem;
  const Context& context;
  int number;  ///< From 1.
  /// Whatever it kept from earlier calls.
  Values& memory;

  Value input(size_t index = 0) const { return inner.inputs().at(index); }
  Value output(size_t index = 0) const { return inner.outputs().at(index); }
};

/// The built-in backend `base`, with `run` in place of its own. `run` may call `inner.run()`.
Backend tampered(std::string name, const std::string& base, std::function<void(const Call&)> run);

}  // namespace jagbench::faulty
