#pragma once

#include <string>

#include "harness/supervisor/regression/gate.h"

namespace jagbench {

std::string calibration_text(const Calibration& calibration);
Json calibration_json(const Calibration& calibration);

}  // namespace jagbench
