#pragma once

#include "impl/core/ragged.h"
#include "impl/kernels/kernel.h"

namespace jagbench::cpu {

/// Segment s is to hold the batch's item `launch.item(s) - first_item`.
struct Sources {
  Launch launch{};
  int64_t first_item = 0;
};

/// Copies items of `batch`, in any layout, into `target`, sharing the work by rows. Rows beyond an
/// item's end are filled with `padding_byte`.
void gather_items(const Ragged& batch, const Segments& target, const Sources& sources,
                  int padding_byte, const Threads& threads);

/// The same for items <H, W, ...>, into a target that is padded in both dims.
void gather_planes(const Ragged& batch, const Segments& target, const Sources& sources,
                   int padding_byte, const Threads& threads);

/// Copies each item of `from` to `to`, which has the same shapes, sharing the work by rows. Items
/// that are the same memory in both are passed over. Those of `to` must not overlap.
void copy_items(const Ragged& from, const Ragged& to, const Threads& threads);

/// What a plain copy of one row costs.
inline double copy_ns(int64_t row_bytes) {
  return 0.03 * static_cast<double>(std::max<int64_t>(row_bytes, 1));
}

}  // namespace jagbench::cpu
