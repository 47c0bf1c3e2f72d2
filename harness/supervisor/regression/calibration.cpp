#include "harness/supervisor/regression/calibration.h"

#include "harness/model/text/numbers.h"

namespace jagbench {
namespace {

/// Times the threshold. One at the threshold itself is called slower only half of the time.
constexpr std::array kSlowdowns{1.2, 1.5, 2.0, 3.0, 5.0, 10.0};
constexpr double kReliably = 0.95;

}  // namespace

Calibration calibrate_gate(
    const Gate& gate, const Comparison& first, size_t runs,
    const std::function<void(size_t done, const std::string& what)>& observer) {
  const uint64_t seed = gate.spec.seeds().front();
  Calibration calibration{.runs = runs};
  for (size_t run = 0; run < runs; ++run) {
    observer(run, "unchanged");
    const Comparison plain = run == 0 ? first : gate.run({.seed = seed + run});
    calibration.false_alarms += plain.failed() > 0 ? 1 : 0;
    calibration.cells_timed += plain.timed();
    calibration.cells_same += plain.count(TimeVerdict::same);
  }

  std::vector<std::string> timed;
  for (const Change& cell : first.cells) {
    if (cell.ratio) timed.push_back(cell.id);
  }
  for (const double times : kSlowdowns) {
    const double slowdown = times * threshold_of(gate.spec.json);
    size_t caught = 0;
    for (size_t run = 0; run < runs; ++run) {
      observer(run, format_share(slowdown) + " slower");
      const std::string& cell = timed[run * timed.size() / runs];
      caught += gate.run({seed + run, slowdown, cell, timed.size()}).count(TimeVerdict::slower);
    }
    calibration.detections.push_back({slowdown, caught});
    if (static_cast<double>(caught) < kReliably * static_cast<double>(runs)) continue;
    calibration.smallest_detectable = slowdown;
    break;
  }
  return calibration;
}

}  // namespace jagbench
