#pragma once

#include "harness/supervisor/sizes/files/literal_reader.h"
#include "harness/supervisor/sizes/files/size_collector.h"

namespace jagbench {

/// Reads the rest of an object of which one list holds the sizes, as `images` does in a COCO file.
void read_document(LiteralReader& reader, SizeCollector& sizes);

}  // namespace jagbench
