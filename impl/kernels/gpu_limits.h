#pragma once

#include <cstdint>
#include <optional>
#include <string>

// The GPU's kernels count in 32 bits where they can, which saves registers and instructions. These
// are the sizes up to which that is exact. Kernels rely on them and do not check them again.
namespace jagbench {

struct Problem;

inline constexpr int kMostGpuItems = INT32_MAX;

/// The ops along L number a row's packs of 16 bytes, and round their count up.
inline constexpr int64_t kMostGpuRowBytes = int64_t{1} << 34;

/// What cuBLAS takes.
inline constexpr int kLongestMatrixSide = INT32_MAX;

/// The most queries or keys in a segment, and the most bytes in a row, which also bounds the heads
/// and their sizes. Sums of a few such numbers still fit.
inline constexpr int kMostAttentionRows = 1 << 29;

/// The elements in a row of `rope`.
inline constexpr int kWidestRotation = INT32_MAX;

/// The columns of `causal_conv1d`, its taps, and the rows in one thread's run. The bytes in a row
/// still fit, and so do sums of a few such numbers.
inline constexpr int kMostInFilter = (1 << 29) - 1;

inline constexpr int kMostClasses = 1 << 30;

/// The lines of an image, and the elements in a line, before and after it is resized.
inline constexpr int kLongestImageSide = 1 << 28;

/// Names a limit that `problem` is past, if there is one. Its largest launch is known to have at
/// least `launch_rows`, padding included.
std::optional<std::string> why_too_large_for_gpu(const Problem& problem, int64_t launch_rows);

}  // namespace jagbench
