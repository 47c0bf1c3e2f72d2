#pragma once

#include "suites/reference/reference.h"

// What the references of the built-in ops are put together from. The build collects every function
// `Reference name() {...}` of this namespace into `builtin_references`.
namespace jagbench::references {

/// The variant of an op whose only input is `x` <L, dim>.
Variant rows_only(std::string name = "", Params params = {});
/// Of one whose `x` is <L, M, dim>, with M ragged too.
Variant two_ragged_dims();
/// Of one whose only input is images.
Variant images(std::string name, std::string input, int64_t channels, Params params = {},
               std::vector<DType> dtypes = {DType::u8, DType::f32});

/// The same lengths in the opposite order, for a second batch that differs from the first.
Lengths backwards(const Lengths& lengths);

}  // namespace jagbench::references
