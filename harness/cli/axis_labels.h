#pragma once

#include <string>
#include <vector>

#include "harness/model/text/json_fwd.h"

// Telling cells apart in a table by no more than they differ in.
namespace jagbench {

std::string plain(const Json& value);
/// The fill reached, or the one asked for in vain.
std::string fill_text(const Json& record);

/// What may tell problems apart, beside the op, the sizes and the fill.
std::vector<std::string> further_axes();

/// Those of `axes` that are not the same throughout. One that an op has no use for is null.
std::vector<std::string> varying(const std::vector<Json>& records, std::vector<std::string> axes);

/// Gives each record, as text, only the parameters that vary within its op.
void keep_varying_params(std::vector<Json>& records);

}  // namespace jagbench
