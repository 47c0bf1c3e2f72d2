#pragma once

#include "suites/reference/arrays.h"

// Matrix products and other work on whole arrays, compiled once.
namespace jagbench::references {

using ArrayRef = Eigen::Ref<const Array>;

Array times(const ArrayRef& left, const ArrayRef& right);
Array times_transpose(const ArrayRef& left, const ArrayRef& right);
Array transpose_times(const ArrayRef& left, const ArrayRef& right);

/// Memory for one array after another. A new array for each step of a loop would have malloc give
/// its pages back and take them again.
class Scratch {
 public:
  /// Its elements are unset, and it lasts until the next call.
  Eigen::Map<Array> array(int64_t rows, int64_t columns);
  /// The same, with `left right'` in it.
  Eigen::Map<Array> times_transpose(const ArrayRef& left, const ArrayRef& right);

 private:
  ColumnArray memory_;
};

/// These add the product to `sums`, which saves an array of that size.
void add_times(const ArrayRef& left, const ArrayRef& right, Eigen::Ref<Array> sums);
void add_transpose_times(const ArrayRef& left, const ArrayRef& right, Eigen::Ref<Array> sums);

/// For each element of `left right`, the root of the summed squares of its terms.
Array term_norms(const ArrayRef& left, const ArrayRef& right);

/// The magnitudes of a product's factors, as far as its error goes. A tensor core lines its terms
/// up by their stored exponents, so there a subnormal number counts as the smallest normal one.
Array factor_sizes(const Array& factors, const OracleCall& call);

/// x weight' + bias, and its bound.
Expected affine(const Array& x, const Array& weight, const RowArray& bias, const OracleCall& call);

/// Converts rows of `matrix`, which is on the host, from `first` on.
void read_rows(const Tensor& matrix, int64_t first, Eigen::Ref<Array> rows);

bool is_finite(const ArrayRef& array);
/// With 0 for whatever is not finite.
Array finite_part(const ArrayRef& array);

}  // namespace jagbench::references
