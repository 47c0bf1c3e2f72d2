#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/model/catalog.h"
#include "harness/model/text/json.h"
#include "impl/core/value.h"
#include "suites/cases/generated.h"

namespace jagbench {

/// A call and its inputs.
struct Example {
  Problem problem;
  Values inputs;
};

/// What a backend must still get right after a case's first calls.
struct FollowUp {
  /// How many more calls the same execution gets.
  int64_t repeats = 0;
  /// Whether more executions follow, with the same addresses, item count and total rows.
  bool other_lengths = false;

  bool is_empty() const { return repeats == 0 && !other_lengths; }

  static FollowUp of(Judge judge);
};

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

/// A case of a file, checked and not yet put to the oracle.
struct ParsedCase {
  /// Empty if the op refused the inputs, which only a case that expects an error allows.
  std::optional<Example> example;
  bool expect_error = false;
  FollowUp follow_up;
  /// Only if the file states outputs: those, and the inputs before any rounding.
  std::optional<Values> stated_outputs;
  Values inputs_as_written;
};

/// Refuses a malformed case, naming the field.
ParsedCase parse_case(const Catalog& catalog, const Json& json);

}  // namespace jagbench
