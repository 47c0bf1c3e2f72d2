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
Reference var();
Reference sentence_embedding();
Reference cumsum();
Reference softmax();
Reference layer_norm();
Reference linear();
Reference to_padded();
Reference from_padded();
Reference cat();
Reference cast();

/// The variant of an op whose only input is `x` <L, dim>.
Variant rows_only(std::string name = "", Params params = {});
/// Of one whose `x` is <L, M, dim>, with M ragged too.
Variant two_ragged_dims();

}  // namespace jagbench::references
