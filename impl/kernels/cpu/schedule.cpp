#include "impl/kernels/cpu/schedule.h"

namespace jagbench::cpu {
namespace {

/// A cut this close to a segment's edge, as a share of one part, moves there: the imbalance costs
/// less than combining the pieces would.
constexpr double kSnapShare = 1.0 / 64;
/// Cuts between elements fall on a multiple of this, which keeps vectors within cache lines.
constexpr int64_t kElementGrain = 32;

}  // namespace

Schedule::Cut Schedule::cut(int part) const {
  const double share = cost_before(segments_.count) / parts_;
  const double target = share * part;
  int64_t segment = 0;
  for (int64_t beyond = segments_.count; beyond - segment > 1;) {
    const int64_t middle = segment + (beyond - segment) / 2;
    (cost_before(middle) <= target ? segment : beyond) = middle;
  }
  const double behind = target - cost_before(segment);
  const double ahead = cost_before(segment + 1) - target;
  if (std::min(behind, ahead) <= share * kSnapShare) return {segment + (ahead < behind ? 1 : 0), 0};

  auto unit = static_cast<int64_t>(static_cast<double>(units(segment)) * behind / (behind + ahead));
  if (cost_.units_per_row > 1) unit -= unit % kElementGrain;
  return {segment, std::min(unit, std::max<int64_t>(units(segment) - 1, 0))};
}

}  // namespace jagbench::cpu
