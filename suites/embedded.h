#pragma once

#include <string_view>
#include <vector>

// The files of suites/workloads and suites/sweeps, compiled into the binary.
namespace jagbench {

struct EmbeddedFile {
  std::string_view name;  ///< Without its extension.
  std::string_view text;
};

const std::vector<EmbeddedFile>& embedded_workloads();
const std::vector<EmbeddedFile>& embedded_sweeps();

}  // namespace jagbench
