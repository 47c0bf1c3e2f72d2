#pragma once

#include <functional>

#include "impl/ops/op.h"

namespace jagbench {

/// A call and its inputs.
struct Example {
  Problem problem;
  Values inputs;
};

/// Drops items, rows and columns from `example`, in halves and then singly, for as long as
/// `still_fails` says so of what is left. It gives up after a few hundred tries.
Example shrink(Example example, const std::function<bool(const Example&)>& still_fails);

}  // namespace jagbench
