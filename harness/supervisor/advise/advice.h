#pragma once

#include <string>

#include "harness/model/text/json.h"
#include "harness/supervisor/advise/survey.h"

namespace jagbench::advise {

/// What follows from a survey that has a candidate. docs/advise.md describes every key.
Json advice_from(const Survey& survey, const std::string& baseline);

}  // namespace jagbench::advise
