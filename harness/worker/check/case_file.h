#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/model/text/json_fwd.h"
#include "harness/worker/check/case.h"

namespace jagbench {

/// One case of a file, read only as far as choosing among them needs.
struct StoredCase {
  std::string name;
  std::string op;
  std::string dtype;
  std::string pass;
  std::string file{};
  std::string place{};  ///< For messages: the file and the case.
  std::string json{};
};

/// Reads one JSON object, an array of them, or JSON Lines.
std::vector<StoredCase> read_case_file(const std::filesystem::path& path);

/// A case of `inputs`, for the oracle to judge, on one line.
std::string case_text(const std::string& name, const Problem& problem, const Values& inputs,
                      const FollowUp& follow_up = {});

/// Refuses a malformed case, naming the field.
Case parse_case(const Catalog& catalog, const Json& json);

}  // namespace jagbench
