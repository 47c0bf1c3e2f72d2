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

/// `base` under another name, with these parameters, and with these values for the axes that a case
/// does not give. Where such an axis divides the dim, the case's dim is that of each part.
Variant with_sizes(Variant base, std::string name, NamedSizes preset, Params params = {});
Variant without_real_sizes(Variant variant);

// The axes that several ops share.
SizeAxis heads_axis();
SizeAxis kv_heads_axis();
/// The hidden width of an MLP.
SizeAxis ff_dim_axis();
int64_t ff_dim_of(const Sizes& sizes);

/// How `sizes` cut a row into heads.
struct HeadSizes {
  /// Refuses, in the name of `op`, axes that do not divide.
  HeadSizes(const char* op, const Sizes& sizes);

  int64_t heads;
  /// Heads of keys and values.
  int64_t groups;
  int64_t size;
};

/// The same lengths in the opposite order, for a second batch that differs from the first.
Lengths backwards(const Lengths& lengths);

}  // namespace jagbench::references
