#include "impl/core/error.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace jagbench {
namespace {

constexpr size_t kLongestQuote = 200;

bool same_letter(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

/// Insertions, deletions, substitutions and swaps of neighbours; case is ignored.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t substitute = above[j - 1] + (same_letter(a[i - 1], b[j - 1]) ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, substitute});
      if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row[b.size()];
}

}  // namespace

OutOfMemory::OutOfMemory(int64_t bytes)
    : std::runtime_error(fmt::format("out of memory allocating {} bytes", bytes)) {}

std::string printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code < 0x20 || code == 0x7f) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      result += c;
    }
  }
  return result;
}

std::string quote(std::string_view text) {
  return fmt::format("'{}{}'", printable(text.substr(0, kLongestQuote)),
                     text.size() > kLongestQuote ? "..." : "");
}

std::string nearest_choice(std::string_view name, const std::vector<std::string>& choices) {
  name = name.substr(0, kLongestQuote);
  // People shorten names ("wikipedia"), which takes many edits to undo.
  const auto rank = [&](const std::string& choice) {
    const bool shortened = name.size() >= 3 && choice.find(name) != std::string::npos;
    return std::pair(!shortened, edit_distance(name, choice));
  };
  return *std::ranges::min_element(choices, {}, rank);
}

void refuse_unknown(std::string_view what, std::string_view name,
                    const std::vector<std::string>& choices) {
  if (choices.empty()) refuse("unknown {} {}; there are none", what, quote(name));
  const std::string nearest = nearest_choice(name, choices);
  std::string others;
  // When even the nearest is far, the whole list says more.
  if (2 * edit_distance(name.substr(0, kLongestQuote), nearest) > nearest.size() &&
      choices.size() > 1) {
    for (const std::string& choice : choices) others += (others.empty() ? " (of " : ", ") + choice;
    others += ')';
  }
  refuse("unknown {} {}; the nearest is {}{}", what, quote(name), quote(nearest), others);
}

size_t choice_index(std::string_view what, std::string_view name,
                    const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, name);
  if (found == choices.end()) refuse_unknown(what, name, choices);
  return static_cast<size_t>(found - choices.begin());
}

}  // namespace jagbench
