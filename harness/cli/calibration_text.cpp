#include "harness/cli/calibration_text.h"

#include "harness/cli/table.h"
#include "harness/model/text/numbers.h"

namespace jagbench {
namespace {

double share_of(size_t part, size_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

std::string calibration_text(const Calibration& calibration) {
  const size_t runs = calibration.runs;
  Table table({"extra work in one cell", "caught"}, "rr");
  for (const auto& [slowdown, caught] : calibration.detections)
    table.add({format_share(slowdown), fmt::format("{} of {}", caught, runs)});
  return fmt::format(
      "False alarms: {} in {} runs, a rate below {:.0f}% with 95% confidence\n"
      "Unchanged cells judged the same: {:.0f}%\n\n{}\nSmallest change detected: {}\n",
      calibration.false_alarms, runs, 100 * highest_likely_rate(calibration.false_alarms, runs),
      100 * share_of(calibration.cells_same, calibration.cells_timed), table.text(),
      calibration.smallest_detectable
          ? format_share(*calibration.smallest_detectable)
          : "none up to " + format_share(calibration.detections.back().slowdown));
}

Json calibration_json(const Calibration& calibration) {
  Json detections = Json::array();
  for (const auto& [slowdown, caught] : calibration.detections)
    detections.push_back({{"slowdown", slowdown}, {"caught", caught}});
  return {
      {"runs", calibration.runs},
      {"false_alarms", calibration.false_alarms},
      {"false_alarm_rate", share_of(calibration.false_alarms, calibration.runs)},
      {"false_alarm_rate_high", highest_likely_rate(calibration.false_alarms, calibration.runs)},
      {"same_share", share_of(calibration.cells_same, calibration.cells_timed)},
      {"detections", detections},
      {"smallest_detectable", Json(calibration.smallest_detectable)}};
}

}  // namespace jagbench
