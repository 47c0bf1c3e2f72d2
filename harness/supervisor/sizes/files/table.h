#pragma once

#include <string>
#include <vector>

#include "harness/supervisor/sizes/files/column_choice.h"
#include "harness/supervisor/sizes/files/rows.h"
#include "harness/supervisor/sizes/files/size_collector.h"

namespace jagbench {

/// How many rows or records are looked at to tell a file's columns.
inline constexpr size_t kSampledRows = 1000;

/// Where the lines of a text hold its sizes.
struct TableLayout {
  Dialect dialect{};
  /// Those above are titles, comments and the header.
  int64_t first_line = 1;
  /// The most that a row may fill.
  size_t columns = 1;
  bool has_header = false;
  ColumnChoice choice{};
  std::vector<std::string> notes{};

  void note_heading(std::string_view text) {
    notes.push_back(fmt::format("took {} for a heading", quote(text)));
  }
};

/// Whether a cell holds a list, as pandas saves one.
bool is_list_cell(std::string_view field);
int64_t list_cell_length(std::string_view field);

/// `text` is at its start. Stops after `most_rows`.
void read_table(TextStream& text, const TableLayout& layout, SizeCollector& sizes,
                size_t most_rows = SIZE_MAX);

}  // namespace jagbench
