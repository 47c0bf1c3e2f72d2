#pragma once

#include "harness/sizefile/literal_reader.h"
#include "harness/sizefile/size_collector.h"

namespace jagbench {

/// Reads the rest of an object of which one list holds the sizes, as `images` does in a COCO file.
void read_document(LiteralReader& reader, SizeCollector& sizes);

}  // namespace jagbench
