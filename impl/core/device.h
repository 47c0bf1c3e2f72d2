#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jagbench {

enum class Device : uint8_t {
  cpu,
  cuda,
  cuda_sim,  ///< The CUDA kernels on the tests' simulator. It is never timed.
  meta,      ///< Shapes with no elements, as a dry run's allocator gives.
};

/// Of those that compute, in the order of the enumeration.
const std::vector<std::string>& device_names();
std::string_view name_of(Device device);
Device parse_device(std::string_view name);

constexpr bool is_gpu(Device device) {
  return device == Device::cuda || device == Device::cuda_sim;
}

}  // namespace jagbench
