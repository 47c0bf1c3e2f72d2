#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/sizes/files/rows.h"

namespace jagbench {

struct SampledRow {
  int64_t line;
  std::string text;
  std::vector<std::string> fields;
  /// For each field, its number or the length of its list.
  std::vector<std::optional<double>> numbers{};

  bool has_number() const;
};

/// The first rows of a table.
struct TableSample {
  Dialect dialect;
  std::vector<SampledRow> rows{};
  /// The last one above the first number, which may be a header.
  std::optional<SampledRow> comment{};
  /// The commonest number of fields in rows that hold a number, and how many rows have it.
  size_t width = 0;
  size_t regular_rows = 0;
};

/// In the dialect that gives the most rows the same columns. Empty if `head`, the first lines of a
/// text, is no table in any.
std::optional<TableSample> sample_table(std::string_view head);

}  // namespace jagbench
