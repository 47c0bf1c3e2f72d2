#pragma once

#include <cstdint>

namespace jagbench::cpu {

/// to[j][i] = from[i][j], for `height` rows of `width` floats, which is at least 4. Each row of
/// `to` is filled with zeros up to a whole vector.
void transpose_to_vectors(const float* from, int64_t from_step, int64_t height, int64_t width,
                          float* to, int64_t to_step);

}  // namespace jagbench::cpu
