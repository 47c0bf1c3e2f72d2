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

/// A launch that can be changed on its way to the kernel.
struct Relaunch {
  std::vector<Segments> operands;
  int64_t first_item;
  const int64_t* items;
};

/// The built-in backend `base`, with each of its launches changed, or dropped if `change` says
/// false.
Backend relaunched(std::string name, const std::string& base,
                   const std::function<bool(Relaunch&)>& change);

/// Runs `jagged`, and then writes the first output with `compute(call, item)`, item by item.
Backend recomputed(std::string name,
                   std::function<std::vector<double>(const Call&, int64_t)> compute);

}  // namespace jagbench::faulty
