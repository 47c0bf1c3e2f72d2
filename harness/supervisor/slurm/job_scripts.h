#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace jagbench::slurm {

/// A sweep as a cluster is to run it. Its paths are absolute.
struct Sweep {
  std::filesystem::path program;
  /// All but --out, --shard and --submitted.
  std::vector<std::string> arguments;
  std::filesystem::path working_folder;
  /// Gets the merged run and its report.
  std::filesystem::path out;
  int64_t shards;

  std::filesystem::path shards_folder() const { return out / "shards"; }
  /// Of the scripts and the logs.
  std::filesystem::path jobs_folder() const { return jobs_folder_in(out); }
  static std::filesystem::path jobs_folder_in(const std::filesystem::path& run) {
    return run / "slurm";
  }
};

/// In the jobs' folder.
inline constexpr const char* kInputsFile = "inputs.json";

/// Runs the shard that SLURM_ARRAY_TASK_ID names.
std::string shard_script(const Sweep& sweep);
/// Merges whatever shards there are, and writes the report.
std::string merge_script(const Sweep& sweep);

}  // namespace jagbench::slurm
