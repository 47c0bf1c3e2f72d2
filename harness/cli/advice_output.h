#pragma once

#include <string>

#include <cstdint>
#include "harness/model/text/json.h"
#include "harness/supervisor/advise/advice.h"
#include "harness/supervisor/advise/model_runner.h"

namespace jagbench {

/// One recommendation, a short table, and what they rest on.
std::string advice_text(const advise::Advice& advice);

Json advice_json(const advise::Advice& advice);

/// "packed batches of 4096 tokens".
std::string batches_in_words(const advise::Advice& advice, const advise::Advice::Plan& plan);

/// Refuses a file that cannot be written, or that holds anything but an earlier plan.
void require_room_for_code(const std::string& path);

/// The advised plan, as a Python module. `way` is empty for an op.
std::string plan_code(const advise::Advice& advice, uint64_t seed, const advise::WayCode& way);

}  // namespace jagbench
