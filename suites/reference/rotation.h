#pragma once

#include <cmath>
#include <cstdint>

// The angles of rotary positions, for the oracles that turn heads.
namespace jagbench::references {

/// Models work out their angles, sines and cosines in f32, whatever their dtype.
inline constexpr double kAngleRoundoff = 0x1p-24;

/// How fast columns `pair` and `pair + half` of a head turn.
struct Frequency {
  Frequency(double theta, int64_t pair, int64_t half)
      : radians_a_row(std::pow(theta, -static_cast<double>(pair) / static_cast<double>(half))),
        // Theta, the reciprocal, the position and the product round once each, and the power is off
        // by up to four roundoffs. The exponent rounds up to three times on its way, and the power
        // magnifies that by its own logarithm.
        relative_error((8 - 3 * std::log(radians_a_row)) * kAngleRoundoff) {}

  double angle(double position) const { return position * radians_a_row; }
  /// How far that angle may be off in f32, in radians.
  double angle_error(double position) const { return std::abs(angle(position)) * relative_error; }

  double radians_a_row;
  double relative_error;
};

}  // namespace jagbench::references
