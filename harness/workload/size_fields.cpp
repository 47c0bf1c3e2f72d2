#include "harness/workload/size_fields.h"

#include <algorithm>
#include <cctype>

#include "harness/text/numbers.h"
#include "harness/text/text_file.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Whether `field` is digits in threes, as "12,345" is with `separator` ",".
bool is_grouped(std::string_view field, std::string_view separator) {
  size_t digits = 0;
  bool first_group = true;
  for (; !field.empty(); field.remove_prefix(1)) {
    if (field.starts_with(separator)) {
      if (digits == 0 || digits > 3 || (!first_group && digits != 3)) return false;
      field.remove_prefix(separator.size() - 1);
      first_group = false;
      digits = 0;
    } else if (!is_digit(field[0]) || (first_group && digits == 0 && field[0] == '0')) {
      return false;
    } else {
      ++digits;
    }
  }
  return !first_group && digits == 3;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view only_field(std::string_view line) {
  // A spreadsheet's "#N/A" and "#REF!" are missing values, not comments.
  const std::string_view cell = line.substr(0, line.find_first_of(",;\t"));
  const bool error_value = line.starts_with("#N/A") ||
                           (line.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?')) &&
                            line.find(' ') == std::string_view::npos);
  if (!error_value) line = line.substr(0, line.find('#'));
  const size_t first = line.find_first_not_of(",; \t");
  if (first == std::string_view::npos) return {};
  return trim(line.substr(first, line.find_last_not_of(",; \t") + 1 - first));
}

bool is_heading(std::string_view field) {
  if (field.starts_with('"')) field.remove_prefix(1);
  const std::string lower = lower_case(field.substr(0, field.find('"')));
  for (const char* missing : {"nan", "na", "n/a", "null", "none", "inf", "infinity"}) {
    if (lower == missing) return false;
  }
  // "utt1 512" is an id and a length, and a full-width digit is no letter.
  const size_t gap = field.find_last_of(",; \t");
  if (gap != std::string_view::npos && parse_number(field.substr(gap + 1))) return false;
  if (lower.starts_with("\xef\xbc") && lower.size() > 2 && (lower[2] & 0xf0) == 0x90) return false;
  // A word has two letters or more, which a mistyped "l2" has not.
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c & 0x80) != 0; };
  return !lower.empty() && is_letter(lower[0]) && !lower.starts_with("\xe2\x88\x92") &&
         (lower.size() == 1 || std::ranges::count_if(lower, is_letter) >= 2);
}

int64_t parse_length(std::string_view field, int64_t least, int64_t most) {
  const bool quoted = field.size() >= 2 && field.front() == '"' && field.back() == '"';
  if (quoted) field = trim(field.substr(1, field.size() - 2));
  if (is_grouped(field, ".")) {
    refuse("{} could be thousands or a decimal; write lengths without a point", quote(field));
  }
  // Unquoted, a comma or a space could as well stand between two columns.
  if ((quoted && (is_grouped(field, ",") || is_grouped(field, " "))) || is_grouped(field, "'") ||
      is_grouped(field, "\xc2\xa0") || is_grouped(field, "\xe2\x80\xaf")) {
    std::string digits;
    std::ranges::copy_if(field, std::back_inserter(digits), is_digit);
    return parse_whole(digits, least, most);
  }
  if (field.find_first_of(",; \t") != std::string_view::npos) {
    refuse(
        "{} is not one length; write one a line, without separators, or put image sizes under the "
        "header height,width",
        quote(field));
  }
  return parse_whole(field, least, most);
}

}  // namespace jagbench
