#include "harness/supervisor/sizes/files/size_fields.h"

#include <algorithm>

#include "harness/model/text/numbers.h"
#include "harness/model/text/text_file.h"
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

/// The usual field, without the cost of the others.
std::optional<double> plain_digits(std::string_view field) {
  if (field.empty() || field.size() > 15) return std::nullopt;
  int64_t value = 0;
  for (const char c : field) {
    if (!is_digit(c)) return std::nullopt;
    value = 10 * value + (c - '0');
  }
  return static_cast<double>(value);
}

/// As "12,345" or "12 345,5", with `point` before any fraction.
std::optional<double> grouped_number(std::string_view field, std::string_view group, char point) {
  const std::string_view whole = field.substr(0, field.find(point));
  if (!is_grouped(whole, group)) return std::nullopt;
  std::string digits;
  std::ranges::copy_if(whole, std::back_inserter(digits), is_digit);
  if (whole.size() < field.size()) (digits += '.') += field.substr(whole.size() + 1);
  return parse_number(digits);
}

/// Whether its one `mark` could stand between thousands or before three decimals.
bool is_two_ways(std::string_view field, std::string_view mark) {
  return field.size() <= 7 && is_grouped(field, mark);
}

}  // namespace

std::string_view only_field(std::string_view line) {
  if (plain_digits(line)) return line;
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

bool is_fence(std::string_view line) {
  return line.starts_with("```") && line.find_first_of(",; \t") == std::string_view::npos;
}

std::string_view unquoted(std::string_view field) {
  const bool quoted = field.size() >= 2 && field.front() == '"' && field.back() == '"';
  return quoted ? trim(field.substr(1, field.size() - 2)) : field;
}

std::optional<double> number_in(std::string_view field, NumberStyle style) {
  if (const auto value = plain_digits(field)) return value;
  field = trim(field.substr(0, field.find(" #")));
  // Otherwise a comma or a space could as well stand between two columns.
  const bool delimited = style.separator != 0 || field.starts_with('"');
  field = unquoted(field);
  if (!style.fractions && is_two_ways(field, ".")) return std::nullopt;
  if (const auto value = parse_number(field)) return value;
  if (!delimited && field.find_first_of(", ") != std::string_view::npos) return std::nullopt;

  if (style.fractions && is_two_ways(field, ",")) {
    // Spreadsheets put semicolons between columns where the comma is the decimal mark.
    if (style.separator != ';') return std::nullopt;
  } else {
    for (const std::string_view group : {",", ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf"}) {
      for (const char point : {'.', ','}) {
        if (group[0] == point) continue;
        if (const auto value = grouped_number(field, group, point)) return value;
      }
    }
  }
  std::string pointed(field);
  std::ranges::replace(pointed, ',', '.');
  return parse_number(pointed);
}

double require_number(std::string_view field, NumberStyle style) {
  if (const auto value = number_in(field, style)) return *value;
  const std::string_view text = unquoted(field);
  if (is_two_ways(text, ".")) {
    refuse(
        "{} could be thousands or a decimal; write lengths without a point, or give durations a "
        "--scale",
        quote(text));
  }
  if (style.fractions && is_two_ways(text, ","))
    refuse("{} could be thousands or a decimal; write it without a comma", quote(text));
  if (style.separator == 0 && text.find_first_of(",; \t") != std::string_view::npos) {
    refuse(
        "{} is not one length; write one a line without separators, or give every line the "
        "same columns",
        quote(text));
  }
  refuse("{} is not a number", quote(text));
}

}  // namespace jagbench
