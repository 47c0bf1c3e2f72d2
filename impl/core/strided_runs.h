#pragma once

#include <cstdint>

#include "impl/core/dims.h"

namespace jagbench {

/// `count` elements of two views of one shape. Starts and steps are in elements.
struct Run {
  int64_t count;
  int64_t first_start, first_step;
  int64_t second_start, second_step;
};

/// Visits the elements of two strided views in row-major order, in runs as long as both allow.
template <class Visit>
void for_each_run(const Dims& shape, const Dims& first, const Dims& second, Visit&& visit) {
  if (std::ranges::find(shape, 0) != shape.end()) return;
  Run run{1, 0, 1, 0, 1};
  int outer = shape.rank();
  for (; outer > 0; --outer) {
    const int dim = outer - 1;
    if (shape[dim] == 1) continue;
    if (run.count == 1) {
      run.first_step = first[dim];
      run.second_step = second[dim];
    } else if (first[dim] != run.count * run.first_step ||
               second[dim] != run.count * run.second_step) {
      break;
    }
    run.count *= shape[dim];
  }
  Dims position;
  for (int dim = 0; dim >= 0;) {
    visit(run);
    for (dim = outer - 1; dim >= 0; --dim) {
      run.first_start += first[dim];
      run.second_start += second[dim];
      if (++position[dim] < shape[dim]) break;
      run.first_start -= first[dim] * shape[dim];
      run.second_start -= second[dim] * shape[dim];
      position[dim] = 0;
    }
  }
}

}  // namespace jagbench
