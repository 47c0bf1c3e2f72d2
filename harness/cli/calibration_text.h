#pragma once

#include <string>

#include "harness/supervisor/regression/calibration.h"

namespace jagbench {

std::string calibration_text(const Calibration& calibration);
Json calibration_json(const Calibration& calibration);

}  // namespace jagbench
