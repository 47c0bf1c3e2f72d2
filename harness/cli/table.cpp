#include "harness/cli/table.h"

#include <algorithm>

#include "harness/model/text/text_file.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

/// In UTF-8 characters.
size_t width_of(const std::string& text) {
  return static_cast<size_t>(
      std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; }));
}

}  // namespace

Table::Table(std::vector<std::string> header, std::string alignment)
    : alignment_(std::move(alignment)) {
  add(std::move(header));
}

void Table::add(std::vector<std::string> row) {
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  std::vector<size_t> widths(alignment_.size());
  const auto aligned_cells = [&](const std::vector<std::string>& row) {
    return row.size() < widths.size() ? row.size() - 1 : row.size();
  };
  for (const auto& row : rows_) {
    for (size_t i = 0; i < aligned_cells(row); ++i)
      widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(i < aligned_cells(row) ? widths[i] - width_of(row[i]) : 0, ' ');
      line += alignment_[i] == 'r' ? gap + row[i] : row[i] + gap;
      line += "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string indented(std::string_view reason) {
  std::string text;
  for (const std::string_view line : split(reason, '\n'))
    text += (text.empty() ? "" : "\n    ") + printable(line);
  return text;
}

}  // namespace jagbench
