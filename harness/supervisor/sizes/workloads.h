#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/supervisor/sizes/files/size_file.h"

namespace jagbench {

/// The sizes of a public data set, shipped inside the binary.
struct Workload {
  std::string name;
  std::string unit;
  std::string credit;
  bool images = false;
};

const std::vector<Workload>& workloads();

/// Every size that the workload holds, in its own order.
SizeFile sizes_of(const Workload& workload);

}  // namespace jagbench
