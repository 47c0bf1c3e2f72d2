#pragma once

#include <cstdint>
#include <optional>

// Where buffers lie within their pages. That can move a kernel's time by 5%, and malloc repeats it
// in every process of one build, so a gate would take it for a difference between builds.
namespace jagbench {

inline constexpr int64_t kPlacementBytes = 4096;

/// From now on this process's buffers lie where `seed` says, in the order of their making.
void vary_placement(uint64_t seed);

/// For a new buffer of `bytes`: how far into a page it starts, in whole cache lines. Empty if that
/// is left to malloc.
std::optional<int64_t> next_placement(int64_t bytes);

}  // namespace jagbench
