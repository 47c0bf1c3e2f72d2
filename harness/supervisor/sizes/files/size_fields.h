#pragma once

#include <optional>
#include <string_view>

// The fields of a size file, as people and spreadsheets write them.
namespace jagbench {

/// What a field's commas, points and spaces can mean.
struct NumberStyle {
  /// Between the columns; 0 if there is only one, where a bare comma or space may be a mistake.
  char separator = 0;
  /// Whether fractions are expected, so that "1.024" is one.
  bool fractions = false;
};

/// A line without its comment, and the empty columns that a spreadsheet leaves on either side.
std::string_view only_field(std::string_view line);

/// Whether it is the Markdown that comes along with text copied from a chat or a README.
bool is_fence(std::string_view line);

/// Without the double quotes around it, if it has them.
std::string_view unquoted(std::string_view field);

/// Whether it is words, and not a size that is missing or mistyped.
bool is_heading(std::string_view field);

/// Empty unless the field is one number, which can be read in only one way.
std::optional<double> number_in(std::string_view field, NumberStyle style);

/// The same, but says what is wrong with any other field.
double require_number(std::string_view field, NumberStyle style);

}  // namespace jagbench
