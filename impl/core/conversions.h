#pragma once

#include <vector>

#include "impl/core/ragged.h"

// The forms in which people keep a batch. A list is `Ragged::unbind`, and packed is `to_packed`.
// Every form converts to a Ragged and back, and so to every other. The ragged dim must be 1.
namespace jagbench {

/// `batch` itself if it is packed with no holes; otherwise a contiguous copy. Refuses a batch with
/// several ragged dims.
Ragged to_packed(const Ragged& batch, const Allocator& allocator = default_allocator());

struct Padded {
  /// (B, ...), with every dim of an item at its largest.
  Tensor values;
  /// u8, 1 where `values` is real. It has the dims of `values` up to the last ragged one.
  Tensor mask;
};

Padded to_padded(const Ragged& batch, double padding = 0,
                 const Allocator& allocator = default_allocator());

/// A contiguous copy of what the mask marks. With a (B, T) mask the real rows may be anywhere, as
/// in left padding. With more dims they must fill a box at the origin.
Ragged from_padded(const Padded& padded, const Allocator& allocator = default_allocator());

/// The packed sequence of recurrent networks: every item's first row, then every second row, and so
/// on.
struct TimeMajor {
  Tensor values;
  /// How many items have a row at each step.
  std::vector<int64_t> step_sizes;
  /// The items from the longest to the shortest, which is their order within a step.
  std::vector<int64_t> order;
};

TimeMajor to_time_major(const Ragged& batch, const Allocator& allocator = default_allocator());
Ragged from_time_major(const TimeMajor& sequence, const Allocator& allocator = default_allocator());

}  // namespace jagbench
