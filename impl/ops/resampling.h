#pragma once

#include <algorithm>
#include <cstdint>

#include "impl/ops/op.h"

// The geometry of `resize` and `preprocess`, on any device.
namespace jagbench {

enum class Filter : uint8_t { bilinear, bicubic, nearest };

/// One side of one image: `source` pixels are resized to `resized`, of which `count` are wanted,
/// from `first` on.
struct Side {
  int64_t source;
  int64_t resized;
  int64_t first;
  int64_t count;

  double shrinking() const { return static_cast<double>(source) / static_cast<double>(resized); }
};

/// What a problem does to each of its images.
struct Resampling {
  Filter filter = Filter::bilinear;
  bool antialias = true;
  /// Of the output.
  int64_t height = 0;
  int64_t width = 0;
  /// Only for `preprocess`: what the shorter side is resized to, before the centre is cropped.
  int64_t shorter = 0;

  Side vertical(Extent image) const { return side(image.rows, image.width, height); }
  Side horizontal(Extent image) const { return side(image.width, image.rows, width); }

  /// How many times its usual width the filter is.
  double stretch(const Side& side) const { return antialias ? std::max(side.shrinking(), 1.0) : 1; }
  /// The source pixels that one output covers, on average.
  double reach(const Side& side) const {
    return filter == Filter::nearest ? 1 : (filter == Filter::bicubic ? 4 : 2) * stretch(side);
  }

 private:
  Side side(int64_t own, int64_t other, int64_t count) const {
    if (shorter == 0) return {own, count, 0, count};
    const int64_t resized = own <= other ? shorter : checked_product(shorter, own) / other;
    // Half of what is spare, with a half going to the even number.
    const int64_t spare = resized - count;
    return {own, resized, spare / 2 + (spare % 4 == 3 ? 1 : 0), count};
  }
};

/// Of a `resize` or `preprocess` problem. Refuses parameters that make no sense.
Resampling resampling_of(const Problem& problem);

}  // namespace jagbench
