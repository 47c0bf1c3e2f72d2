#pragma once

#include "impl/backends/backend.h"

namespace jagbench {

struct CallOptions {
  Params params{};
  Pass pass = Pass::forward;
  Context context{};
};

/// Validates, loads, plans and runs, for callers who want only the outputs. It runs on the
/// inputs' device, and on a GPU returns before the work is done.
///
/// Ragged inputs may be ragged in any dim, if all in the same one. That dim is the op's L, so
/// reductions and softmax follow it, and ragged outputs have it where the inputs do.
Values call(const Backend& backend, const Op& op, const Values& inputs,
            const CallOptions& options = {});

}  // namespace jagbench
