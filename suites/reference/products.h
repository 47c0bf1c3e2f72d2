#pragma once

#include "suites/reference/arrays.h"

// Matrix products, compiled once: each use of Eigen's takes seconds.
namespace jagbench::references {

using ArrayRef = Eigen::Ref<const Array>;

Array times(const ArrayRef& left, const ArrayRef& right);
Array times_transpose(const ArrayRef& left, const ArrayRef& right);

/// For each element of `left right`, the root of the summed squares of its terms.
Array term_norms(const ArrayRef& left, const ArrayRef& right);

/// x weight' + bias, and its bound.
Expected affine(const Array& x, const Array& weight, const RowArray& bias, const OracleCall& call);

/// The softmax of each row. A score of -inf is hidden, and a row of only those gives zeros.
Array softmax_of_rows(const Array& scores);

/// Calls `visit(first, count)` for chunks of `rows` whose scores against `keys` fit in a cache.
template <class Visit>
void for_each_chunk_of_queries(int64_t rows, int64_t keys, const Visit& visit) {
  const int64_t step = std::clamp<int64_t>((int64_t{1} << 19) / std::max<int64_t>(keys, 1), 1, 64);
  for (int64_t first = 0; first < rows; first += step) visit(first, std::min(step, rows - first));
}

}  // namespace jagbench::references
