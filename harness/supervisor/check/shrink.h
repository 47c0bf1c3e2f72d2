#pragma once

#include <functional>

#include "harness/model/case_file.h"
#include "impl/ops/op.h"

namespace jagbench {

/// How much work it is to write a call of `problem` as a case file and try it, in elements or their
/// equal.
int64_t weight_of(const Problem& problem);

/// Drops items, rows and columns from `example`, in halves and then singly, for as long as
/// `still_fails` says so of what is left. It gives up after a few hundred tries, or after a few
/// of a large example.
Example shrink(Example example, const std::function<bool(const Example&)>& still_fails);

}  // namespace jagbench
