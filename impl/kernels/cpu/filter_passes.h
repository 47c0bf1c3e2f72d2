#pragma once

#include <cstddef>
#include <cstdint>

#include "impl/core/dtype.h"
#include "impl/kernels/cpu/filter_taps.h"

// The two passes of a separable filter over interleaved pixels, and the ways out of it.
namespace jagbench::cpu {

/// Lines that go through the horizontal pass together, sharing its weights and its branches.
inline constexpr int64_t kLinesTogether = 8;
/// That pass moves a pixel's channels in fours, so its lines need this many spare elements.
inline constexpr int64_t kSpareChannels = 4;

/// The taps of each output pixel of a line, which starts at the first output's first tap.
struct LineTaps {
  const Taps* taps;
  const float* weights;  ///< Each output's in turn.
  int64_t outputs;
  int64_t channels;
};

struct FilterPasses {
  /// to[i] is the weighted sum of element i of `taps` lines, which are `line_step` elements apart.
  void (*vertical)(DType dtype, const std::byte* lines, int64_t line_step, int64_t taps,
                   const float* weights, int64_t count, float* to);
  /// On kLinesTogether lines.
  void (*horizontal)(const float* from, int64_t from_step, const LineTaps& taps, float* to,
                     int64_t to_step);
  /// Clamped, and rounded to nearest.
  void (*to_bytes)(const float* from, int64_t count, uint8_t* to);
  /// One channel of a line, times `scale` plus `shift`.
  void (*to_plane)(const float* from, int64_t channels, int64_t pixels, float scale, float shift,
                   float* to);
};

FilterPasses filter_passes();

}  // namespace jagbench::cpu
