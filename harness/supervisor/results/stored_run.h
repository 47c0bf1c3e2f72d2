#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/text/json.h"

namespace jagbench {

inline constexpr int kResultsFormat = 1;
inline constexpr const char* kHeaderFile = "run.json";
inline constexpr const char* kResultsFile = "results.jsonl";

/// A run's folder, read whole and left as it is.
struct StoredRun {
  Json header;
  /// One for each id: the last that was written. Those that are ok have a time and a peak.
  std::vector<Json> records;
  std::vector<std::string> warnings{};
};

/// Refuses a line that lacks what every reader relies on.
void require_result(const Json& record);
/// Refuses a folder that is no run, or is of a newer format.
Json read_header(const std::filesystem::path& folder);
/// Refuses one that is damaged too.
StoredRun read_run_so_far(const std::filesystem::path& folder);
/// And one that has no cell.
StoredRun read_run(const std::filesystem::path& folder);

/// Why the cells under the header `one` may not stand beside those under `other`, as in "another
/// build". Empty if they may.
std::optional<std::string> what_differs(const Json& one, const Json& other);
/// The same, of their "plugins" alone.
std::optional<std::string> which_plugin_differs(const Json& one, const Json& other);
/// Of the header's spec. Null if it has none.
Json setting_of(const Json& header, const char* name);
/// Adds the hosts of the header `from` to those of `to`, whose hardware is the same.
void add_hosts(const Json& from, Json& to);
/// Whether the cell crashed, hung or lacked memory. A wrong result is not to be tried until it is
/// right.
bool is_worth_retrying(const Json& record);

}  // namespace jagbench
