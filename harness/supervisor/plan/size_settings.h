#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "harness/model/spec.h"
#include "harness/supervisor/sizes/size_source.h"

// The settings that say how a source's numbers become sizes.
namespace jagbench {

inline constexpr std::array kSizeSettings{"column", "scale", "offsets", "max_length"};

SizeOptions size_options(const Settings& values);

/// Refuses a setting in `values` that bears on none of `sources`, which are by name. Returns a note
/// for each other source that a setting passes by.
std::vector<std::string> require_size_settings_used(
    const Settings& values, const std::map<std::string, SizeSource>& sources);

}  // namespace jagbench
