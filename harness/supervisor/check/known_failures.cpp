#include "harness/supervisor/check/known_failures.h"

#include <fnmatch.h>

#include <array>

#include "harness/model/text/json.h"
#include "harness/model/text/text_file.h"

namespace jagbench {
namespace {

constexpr std::array kMatchedKeys{"case", "backend", "op", "dtype", "pass", "device", "weights"};

/// Only the star is special, since a case's own name may have brackets or a question mark in it.
bool fits_pattern(const std::string& pattern, const std::string& text) {
  if (pattern.find('*') == std::string::npos) return pattern == text;
  std::string glob;
  for (const char c : pattern) {
    if (c == '?' || c == '[' || c == '\\') glob += '\\';
    glob += c;
  }
  return fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

/// Empty for one of check's results that is no failure.
std::optional<KnownFailure> parse_known_failure(const Json& json) {
  // A result that is pasted whole has keys that say how it failed, and later versions may add more.
  if (json.is_object() && json.contains("status")) {
    std::vector<std::string> statuses = all_names<Outcome>();
    statuses.emplace_back(kWaivedStatus);
    const std::string& status =
        statuses[choice_index("status", string_of(json["status"]), statuses)];
    if (status != "failed" && status != kWaivedStatus) return std::nullopt;
  } else {
    std::vector<std::string> keys(kMatchedKeys.begin(), kMatchedKeys.end());
    keys.emplace_back("reason");
    require_keys(json, "key", keys);
  }
  if (!json.contains("case")) refuse(R"(it has no "case"; "*" stands for every one)");
  KnownFailure entry;
  for (const char* key : kMatchedKeys) {
    if (!json.contains(key)) continue;
    entry.patterns[key] = with_context(key, [&] { return string_of(json[key]); });
  }
  return entry;
}

}  // namespace

bool KnownFailure::matches(const SuiteCase& test, const std::string& backend) const {
  const auto fits = [&](const char* key, std::string_view value) {
    const auto pattern = patterns.find(key);
    return pattern == patterns.end() || fits_pattern(pattern->second, std::string(value));
  };
  const StoredCase& stored = test.stored;
  return fits("case", stored.name) && fits("backend", backend) && fits("op", stored.op) &&
         fits("dtype", stored.dtype) && fits("pass", stored.pass) &&
         fits("device", name_of(test.device)) && fits("weights", name_of(test.weights));
}

std::string KnownFailure::label() const {
  const auto backend = patterns.find("backend");
  return fmt::format("'{}'{}", printable(patterns.at("case")),
                     backend == patterns.end() ? "" : " on " + printable(backend->second));
}

std::vector<KnownFailure> read_known_failures(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  return with_context(printable(path.string()), [&] {
    if (text.find_first_not_of(" \t\r\n") == std::string::npos)
      refuse("it is empty; a list of no failures is []");
    const Json json = parse_json(text);
    const Json& list = json.is_object() && json.contains("results") ? json["results"] : json;
    if (!list.is_array())
      refuse(
          R"(expected a list such as [{{"case": "...", "backend": "..."}}], or what check --json printed)");
    std::vector<KnownFailure> entries;
    for (size_t number = 0; const Json& item : list) {
      auto entry = with_context(fmt::format("entry {}", ++number),
                                [&] { return parse_known_failure(item); });
      if (entry) entries.push_back(std::move(*entry));
    }
    return entries;
  });
}

Waivers apply_known_failures(const std::vector<KnownFailure>& entries, const Suite& suite) {
  Waivers waivers;
  for (const KnownFailure& entry : entries) {
    bool passed = false;
    bool failed = false;
    for (size_t index = 0; index < suite.cases.size(); ++index) {
      const SuiteCase& test = suite.cases[index];
      for (size_t backend = 0; backend < suite.backends.size(); ++backend) {
        const Outcome outcome = test.verdicts[backend].outcome;
        if (outcome == Outcome::unsupported || !entry.matches(test, suite.backends[backend]))
          continue;
        (outcome == Outcome::failed ? failed : passed) = true;
        if (outcome == Outcome::failed) waivers.waived.emplace(index, backend);
      }
    }
    if (!failed) (passed ? waivers.now_passing : waivers.unmatched).push_back(entry);
  }
  return waivers;
}

}  // namespace jagbench
