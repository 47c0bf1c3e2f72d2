#include "harness/supervisor/sizes/files/table.h"

#include <algorithm>

#include "harness/model/text/text_file.h"
#include "harness/supervisor/sizes/files/literal_reader.h"
#include "harness/supervisor/sizes/files/size_fields.h"

namespace jagbench {
namespace {

bool is_total(std::string_view field) {
  return field.size() == 5 && field[0] > '9' && lower_case(field) == "total";
}

/// Among images only `is_total` counts: stored runs may rest on files that have these words.
bool is_total_label(std::string_view field) {
  if (field.size() < 5 || field.size() > 13 || (field.back() >= '0' && field.back() <= '9'))
    return false;
  const std::string word = lower_case(unquoted(field));
  return word == "total" || word == "total:" || word == "totals" || word == "grand total";
}

class TableReader {
 public:
  TableReader(TextStream& text, const TableLayout& layout, SizeCollector& sizes)
      : rows_(text, layout.dialect), layout_(layout), sizes_(sizes) {}

  void read(size_t most_rows) {
    for (size_t row = 0; row < most_rows && rows_.next(); ++row) {
      if (rows_.is_comment()) {
        commented_rows_ += rows_.fields().size() == layout_.columns ? 1 : 0;
        continue;
      }
      spanning_rows_ += rows_.spans_lines() ? 1 : 0;
      at_place("line", rows_.line(), [&] { add_row(); });
    }
    // Among lengths, any but the last is more likely a word of the data.
    if (total_line_ > 0) at_place("line", total_line_, [&] { refuse_total(); });
    if (commented_rows_ > 0)
      sizes_.note(fmt::format("took rows that start with # for comments: {}", commented_rows_));
    if (spanning_rows_ > 0)
      sizes_.note(fmt::format("rows that span lines inside quotes: {}", spanning_rows_));
  }

 private:
  [[noreturn]] void refuse_total() const {
    refuse("{} is a total, and not an item; remove the line", quote(total_));
  }

  void add_row() {
    const size_t width = filled_width(rows_.fields());
    // Between spaces an empty cell does not show, and moves the later ones.
    const bool may_have_moved = layout_.dialect.separator == ' ' && !layout_.choice.width;
    if (width > layout_.columns || (may_have_moved && width < layout_.columns))
      refuse("{} has {} columns, not {}", quote(rows_.text()), width, layout_.columns);
    total_line_ = 0;
    if (std::ranges::any_of(rows_.fields(), layout_.choice.width ? is_total : is_total_label)) {
      total_ = rows_.text();
      total_line_ = rows_.line();
      if (layout_.choice.width) refuse_total();
    }
    const ColumnChoice& choice = layout_.choice;
    const Written count = choice.count ? cell("count", *choice.count, false) : Written{1};
    if (!choice.width)
      return sizes_.add_length(cell("size", choice.size, sizes_.options().scale.has_value()),
                               count);
    const Written height = side("height", choice.size);
    sizes_.add_image(height, side("width", *choice.width), count);
  }

  Written cell(const char* what, size_t column, bool fractions) const {
    const std::string_view field = column < rows_.fields().size() ? rows_.fields()[column] : "";
    if (field.empty() || field == "\"\"") refuse("{} has no {}", quote(rows_.text()), what);
    if (layout_.choice.of_lists && column == layout_.choice.size)
      return {static_cast<double>(list_cell_length(field))};
    // A header over lines of one field shows that their commas do not part columns.
    const char separator =
        layout_.dialect.separator == 0 && layout_.has_header ? '\n' : layout_.dialect.separator;
    return {require_number(field, {separator, fractions}), unquoted(field)};
  }

  Written side(const char* what, size_t column) const {
    const Written number = cell(what, column, false);
    // Without a header, "1,024" is more likely a length than an image of 1 by 24.
    const std::string_view field = rows_.fields()[column];
    if (!layout_.has_header && field.size() == 3 && field.starts_with('0'))
      refuse("{} is not a height and a width", quote(rows_.text()));
    return number;
  }

  RowReader rows_;
  const TableLayout& layout_;
  SizeCollector& sizes_;
  int64_t commented_rows_ = 0;
  int64_t spanning_rows_ = 0;
  /// The latest row and its line, if it is labelled as a total.
  std::string total_;
  int64_t total_line_ = 0;
};

}  // namespace

bool is_list_cell(std::string_view field) {
  field = unquoted(field);
  return field.starts_with('[') && field.ends_with(']');
}

int64_t list_cell_length(std::string_view field) {
  if (!is_list_cell(field)) refuse("{} is not a list", quote(unquoted(field)));
  std::string list;
  // Inside a field's quotes, each of its own is doubled.
  bool skip_quote = false;
  for (const char c : unquoted(field)) {
    if (c != '"' || !skip_quote) list += c;
    skip_quote = c == '"' && !skip_quote && field.starts_with('"');
  }
  TextStream text{std::string_view(list)};
  LiteralReader reader(text);
  reader.begin_value();
  const int64_t length = reader.skip_rest();
  if (!reader.at_end()) refuse("{} is not one list", quote(list));
  return length;
}

void read_table(TextStream& text, const TableLayout& layout, SizeCollector& sizes,
                size_t most_rows) {
  for (const std::string& note : layout.notes) sizes.note(note);
  std::string_view above;
  while (text.line_number() + 1 < layout.first_line && text.next_line(above)) continue;
  TableReader(text, layout, sizes).read(most_rows);
}

}  // namespace jagbench
