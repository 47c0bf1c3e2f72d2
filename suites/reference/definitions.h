#pragma once

#include "suites/reference/reference.h"

// The references of the built-in ops. `builtin_references` lists them.
namespace jagbench::references {

Reference pointwise(const std::string& function);
Reference chain();
Reference add();
Reference mul();
Reference sum();
Reference mean();
Reference max();
Reference softmax();
Reference layer_norm();
Reference linear();

/// The variant of an op whose only input is `x` <L, dim>.
Variant rows_only();

}  // namespace jagbench::references
