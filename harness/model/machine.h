#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <sys/types.h>
#include "harness/model/text/record.h"

namespace jagbench {

/// With the ceilings that were measured on it, if any were.
struct GpuRecord {
  std::string name;
  std::string capability;
  int64_t multiprocessors = 0;
  int64_t memory_bytes = 0;
  int64_t cache_bytes = 0;  ///< Of L2.
  std::string driver;
  std::optional<double> copy_gb_per_s{};              ///< Read plus written.
  Entries<std::optional<double>> gemm_gflop_per_s{};  ///< By dtype.

  bool operator==(const GpuRecord& other) const = default;
  static void keys(auto& self, const auto& key) {
    key("name", self.name);
    key("capability", self.capability);
    key("multiprocessors", self.multiprocessors);
    key("memory_bytes", self.memory_bytes);
    key("cache_bytes", self.cache_bytes);
    key("driver", self.driver);
    key("copy_gb_per_s", self.copy_gb_per_s, kIfSet);
    key("gemm_gflop_per_s", self.gemm_gflop_per_s, kIfSet);
  }
};

struct Machine {
  std::string host;
  std::string cpu;
  int cores = 0;  ///< That this process may use, given its affinity mask and its cgroup's quota.
  int64_t memory_bytes = 0;
  std::optional<int64_t> cache_bytes;  ///< Of the last level, as seen from one core.
  std::string os;
  std::string simd;
  /// Only in the header of a run that used it.
  std::optional<GpuRecord> gpu{};

  bool operator==(const Machine& other) const = default;
  static void keys(auto& self, const auto& key) {
    key("host", self.host);
    key("cpu", self.cpu);
    key("cores", self.cores);
    key("memory_bytes", self.memory_bytes);
    key("cache_bytes", self.cache_bytes);
    key("os", self.os);
    key("simd", self.simd);
    key("card", self.gpu, kIfSet);
  }
};

const Machine& this_machine();

/// What `Machine::cpu` is. Runs are of one machine only if it is the same. `root` is the file
/// system's.
std::string cpu_name(const std::string& architecture, const std::filesystem::path& root = "/");

/// The cores in this process's affinity mask.
int cores_in_affinity_mask();

/// What can be allocated now without swapping or passing a cgroup's limit. `root` is the file
/// system's.
int64_t free_memory_bytes(const std::filesystem::path& root = "/");

/// What a process has in RAM, in bytes, as the kernel counts it.
struct Resident {
  /// All but the pages of files, such as the code of libraries.
  int64_t data = 0;
  int64_t files = 0;
  /// The highest that the two together have been.
  int64_t highest = 0;
};

/// Zeros for a process that has gone.
Resident resident_memory_of(pid_t process);

/// Follows this process's resident memory from its construction on. It leaves malloc and the page
/// size unfit for timing, so it needs a process of its own.
class ResidentMeter {
 public:
  ResidentMeter();

  /// Starts the peak again from what is held now.
  void reset_peak();
  /// Both are over what was held at the construction.
  int64_t held_bytes() const;
  int64_t peak_bytes() const;

 private:
  Resident start_;
  /// Some sandboxes do not let the kernel's high-water mark be reset.
  bool has_peak_ = false;
};

}  // namespace jagbench
