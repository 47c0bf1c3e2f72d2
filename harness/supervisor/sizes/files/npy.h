#pragma once

#include <string_view>

#include "harness/supervisor/sizes/files/byte_stream.h"
#include "harness/supervisor/sizes/files/size_collector.h"

namespace jagbench {

bool is_npy(std::string_view start);

/// Reads a NumPy array of integers or floats: one size an element, or a table of them.
void read_npy(ByteStream& bytes, SizeCollector& sizes);

}  // namespace jagbench
