#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/supervisor/sizes/files/size_file.h"

namespace jagbench {

inline constexpr const char* kTookTwoColumns =
    "took its two columns for the height and then the width";

/// A column of a table, or a key of records, as the first rows show it.
struct Column {
  std::string name{};
  /// Its numbers, or the lengths of its lists.
  std::vector<double> numbers{};
  size_t lists = 0;
  /// Cells that are not empty and hold neither.
  size_t others = 0;

  bool of_lists() const { return 2 * lists > numbers.size(); }
  bool is_numeric() const { return !numbers.empty() && numbers.size() >= others; }
};

/// Positions of columns, from 0.
struct ColumnChoice {
  /// Or the height.
  size_t size = 0;
  std::optional<size_t> width{};
  /// How many items a row stands for.
  std::optional<size_t> count{};
  bool of_lists = false;
  /// What the user has not asked for and should hear of; may be empty.
  std::string note{};
};

/// If just one name is a height's and one a width's.
std::optional<ColumnChoice> image_columns(const std::vector<std::string_view>& names);

/// Those that `options.column` names, or else the one that is clearly the size. Refuses, with a
/// list, if there are several.
ColumnChoice choose_columns(const std::vector<Column>& columns, const SizeOptions& options);

/// "a, b or c", cut short if there are many.
std::string alternatives(const std::vector<std::string>& labels);

}  // namespace jagbench
