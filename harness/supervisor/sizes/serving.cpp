#include "harness/supervisor/sizes/serving.h"

#include <filesystem>
#include <regex>

#include "harness/model/text/numbers.h"
#include "harness/model/text/text_file.h"
#include "impl/core/dims.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr int64_t kItemsAPrefill = 16;
constexpr int64_t kMostSpelledItems = 10'000'000;
/// The matcher recurses for each character, so a longer part is not shown to it.
constexpr size_t kLongestSpelledPart = 64;

bool names_a_file(const std::string& name) {
  std::error_code error;
  return std::filesystem::exists(name, error);
}

Lengths one_query_each(const BatchSizes& keys) {
  return Lengths(std::vector<int64_t>(static_cast<size_t>(keys.count()), 1));
}

/// The prefills are evenly spaced quantiles, so that the work does not swing with the seed.
Lengths a_few_prefills(const BatchSizes& keys) {
  std::vector<int64_t> queries = one_query_each(keys).values();
  const std::vector<int64_t> by_size = keys.items_by_size();
  const int64_t prefills = ceil_div(keys.count(), kItemsAPrefill);
  for (int64_t i = 0; i < prefills; ++i) {
    const int64_t item = by_size[static_cast<size_t>((2 * i + 1) * keys.count() / (2 * prefills))];
    queries[static_cast<size_t>(item)] = keys.size_of(item);
  }
  return Lengths(std::move(queries));
}

int64_t spelled_length(const std::ssub_match& digits, const std::ssub_match& suffix) {
  const int64_t unit = suffix.length() > 0 ? 1024 : 1;
  return unit * parse_whole(digits.str(), 1, queries_and_keys().longest_side / unit);
}

}  // namespace

const std::vector<QueryMix>& query_mixes() {
  static const std::vector<QueryMix> all{
      {"decode:", "one query for each item, on as many keys as SOURCE gives it", one_query_each},
      {"mixed:", "the same, but one item in 16 is a prefill, with a query for each key",
       a_few_prefills},
  };
  return all;
}

SourceName::SourceName(const std::string& name) : rest(name) {
  for (const QueryMix& each : query_mixes()) {
    if (!name.starts_with(each.name) || names_a_file(name)) continue;
    mix = &each;
    rest = name.substr(each.name.size());
  }
}

bool is_batch_notation(const std::string& name) {
  constexpr const char* kDigits = "0123456789";
  const size_t letter = name.find_first_not_of(kDigits);
  return letter != std::string::npos && name[letter] == 'q' &&
         name.find_first_of(kDigits, letter) == letter + 1 &&
         name.find_first_of("/.*?") == std::string::npos && !names_a_file(name);
}

BatchSizes parse_batch_notation(const std::string& text) {
  static const std::regex form(R"((\d*)q(\d+)(k?)(?:s(\d+)(k?))?)");
  std::vector<int64_t> queries;
  std::vector<int64_t> keys;
  for (const std::string_view piece : split(text, '_')) {
    const std::string part(piece);
    std::smatch found;
    if (part.size() > kLongestSpelledPart || !std::regex_match(part, found, form)) {
      refuse("there is no such file, and {} is not [COUNT]qQUERIES[sKEYS], as in 2q2k_32q1s1k",
             quote(part));
    }
    with_context(quote(part), [&] {
      const int64_t count =
          found.length(1) > 0 ? parse_whole(found.str(1), 1, kMostSpelledItems) : 1;
      const int64_t own = spelled_length(found[2], found[3]);
      const int64_t all = found[4].matched ? spelled_length(found[4], found[5]) : own;
      if (all < own) refuse("{} keys are too few, since they include the {} queries", all, own);
      if (std::ssize(keys) + count > kMostSpelledItems)
        refuse("there are more than {} items", kMostSpelledItems);
      queries.insert(queries.end(), static_cast<size_t>(count), own);
      keys.insert(keys.end(), static_cast<size_t>(count), all);
    });
  }
  return {{Lengths(std::move(queries)), Lengths(std::move(keys))}, &queries_and_keys()};
}

}  // namespace jagbench
