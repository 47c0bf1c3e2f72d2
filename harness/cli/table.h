#pragma once

#include <string>
#include <vector>

namespace jagbench {

/// Text in aligned columns. Control characters in cells are escaped.
class Table {
 public:
  /// `alignment` has an 'l' or an 'r' for each column.
  Table(std::vector<std::string> header, std::string alignment);

  /// The last cell of a short row runs on over the missing columns.
  void add(std::vector<std::string> row);
  std::string text() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

/// A reason for the terminal: control characters escaped, and any later lines, as of a traceback,
/// indented.
std::string indented(std::string_view reason);

}  // namespace jagbench
