#include "harness/supervisor/sizes/files/column_names.h"

#include <algorithm>
#include <cctype>
#include <vector>

namespace jagbench {
namespace {

// Each word has a space on either side.
constexpr std::string_view kSizeWords =
    " length lengths len lens seqlen seqlens size sizes tokens token ntokens frames nframes samples"
    " nsamples duration durations dur words chars characters nodes degree degrees rows items"
    " residues atoms points height width ";
constexpr std::string_view kOtherWords =
    " id ids idx index rate timestamp time date year label labels class speaker channel channels"
    " seed step epoch offset start end mask ";
constexpr std::string_view kOffsetWords = " offset offsets indptr ptr cu cumsum cumulative end ";
constexpr std::string_view kCountNames = " count counts frequency freq ";
constexpr std::string_view kTokenListNames = " inputids tokenids attentionmask ids ";

bool is_among(std::string_view word, std::string_view words) {
  return words.find(' ' + std::string(word) + ' ') != std::string_view::npos;
}

/// In lower case: "context" and "tokens" of "ContextTokens" or "context_tokens".
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  unsigned char before = ' ';
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c >= 0x80; };
  for (const unsigned char c : name) {
    if (in_word(c)) {
      if (!in_word(before) || (std::islower(before) != 0 && std::isupper(c) != 0))
        words.emplace_back();
      words.back() += static_cast<char>(std::tolower(c));
    }
    before = c;
  }
  return words;
}

bool has_word(std::string_view name, std::string_view words) {
  return std::ranges::any_of(words_of(name),
                             [&](const std::string& word) { return is_among(word, words); });
}

}  // namespace

std::string folded_name(std::string_view name) {
  std::string folded;
  for (const std::string& word : words_of(name)) folded += word;
  return folded;
}

NameHint hint_of(std::string_view name, bool of_lists) {
  const std::vector<std::string> words = words_of(name);
  if (words.empty()) return NameHint::none;
  if (of_lists && is_among(folded_name(name.substr(name.rfind('.') + 1)), kTokenListNames))
    return NameHint::size;
  // "Unnamed: 0" is the index of a table that pandas saved twice.
  if (is_among(words.back(), kOtherWords) || words.front() == "unnamed") return NameHint::not_size;
  return has_word(name, kSizeWords) ? NameHint::size : NameHint::none;
}

bool names_offsets(std::string_view name) { return has_word(name, kOffsetWords); }

bool names_count(std::string_view name) { return is_among(folded_name(name), kCountNames); }

}  // namespace jagbench
