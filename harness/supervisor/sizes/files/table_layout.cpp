#include "harness/supervisor/sizes/files/table_layout.h"

#include <algorithm>

#include "harness/model/text/numbers.h"
#include "harness/supervisor/sizes/files/column_names.h"
#include "harness/supervisor/sizes/files/literal_reader.h"
#include "harness/supervisor/sizes/files/size_fields.h"
#include "harness/supervisor/sizes/files/table_sample.h"

namespace jagbench {
namespace {

/// An export's details above a header may hold numbers, but do not go on for long.
constexpr size_t kLowestHeaderRow = 50;

/// Of the rows from `first` on.
std::vector<Column> columns_of(const TableSample& sample, size_t first, size_t width) {
  std::vector<Column> columns(width);
  for (size_t r = first; r < sample.rows.size(); ++r) {
    const SampledRow& row = sample.rows[r];
    for (size_t i = 0; i < std::min(width, row.fields.size()); ++i) {
      if (row.numbers[i]) {
        columns[i].numbers.push_back(*row.numbers[i]);
        columns[i].lists += is_list_cell(row.fields[i]) ? 1 : 0;
      } else if (!unquoted(row.fields[i]).empty()) {
        ++columns[i].others;
      }
    }
  }
  return columns;
}

/// Whether both name a file or an id of one pattern, so that the upper is a row whose size is
/// missing or mistyped, and no heading.
bool are_alike(const SampledRow& upper, const SampledRow& lower) {
  constexpr size_t kPatternBytes = 4;
  if (upper.fields.size() != lower.fields.size()) return false;
  for (size_t i = 0; i < upper.fields.size(); ++i) {
    const std::string_view name = unquoted(upper.fields[i]);
    const std::string_view other = unquoted(lower.fields[i]);
    if (name.size() < kPatternBytes || name.find_first_of("./0123456789") == std::string_view::npos)
      continue;
    if (other.starts_with(name.substr(0, kPatternBytes)) ||
        other.ends_with(name.substr(name.size() - kPatternBytes)))
      return true;
  }
  return false;
}

class HeaderSearch {
 public:
  HeaderSearch(const TableSample& sample, const SizeOptions& options)
      : sample_(sample), asked_(folded_name(options.column)) {
    const auto is_regular = [&](const SampledRow& row) {
      return row.fields.size() == sample.width && row.has_number();
    };
    const size_t first = std::ranges::find_if(sample.rows, is_regular) - sample.rows.begin();
    const std::vector<Column> columns = columns_of(sample, first, sample.width);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].is_numeric()) numeric_.push_back(i);
    }
  }

  bool found_numbers() const { return !numeric_.empty(); }

  /// The first row with anything but words where the numbers go, be it right or wrong.
  size_t first_data_row() const {
    const auto is_data = [&](const SampledRow& row) {
      if (row.fields.size() == 1) return row.has_number();
      if (sample_.dialect.separator == ' ' && row.fields.size() != sample_.width)
        return row.has_number() && !is_heading(only_field(row.text));
      return std::ranges::any_of(numeric_, [&](size_t i) {
        const std::string_view field = i < row.fields.size() ? unquoted(row.fields[i]) : "";
        return !field.empty() && (row.numbers[i] || !is_name(field));
      });
    };
    size_t first = std::ranges::find_if(sample_.rows, is_data) - sample_.rows.begin();
    while (first > 0 && first < sample_.rows.size() &&
           are_alike(sample_.rows[first - 1], sample_.rows[first]))
      --first;
    return first;
  }

  std::optional<size_t> header_row() const {
    const std::vector<SampledRow>& rows = sample_.rows;
    if (is_pandas_numbering()) return 0;
    const size_t data = first_data_row();
    std::optional<size_t> best;
    const auto rank = [&](size_t r) {
      const auto empty = std::ranges::count(rows[r].fields, "");
      return std::pair(std::ssize(rows[r].fields) - empty, names_size(rows[r]));
    };
    for (size_t r = 0; r < data; ++r) {
      if (could_be_header(rows[r]) && (!best || rank(r) > rank(*best))) best = r;
    }
    if (best && names_size(rows[*best])) return best;
    for (size_t r = data; r < std::min(rows.size(), kLowestHeaderRow); ++r) {
      if (could_be_header(rows[r]) && names_size(rows[r])) return r;
    }
    return best;
  }

  bool could_be_header(const SampledRow& row) const {
    if (row.fields.size() <= numeric_.back()) return false;
    if (sample_.dialect.separator == ' ' && row.fields.size() != sample_.width) return false;
    return std::ranges::none_of(numeric_, [&](size_t i) { return row.numbers[i].has_value(); }) &&
           std::ranges::any_of(numeric_,
                               [&](size_t i) { return is_name(unquoted(row.fields[i])); });
  }

 private:
  /// "_id", "#tokens" and "layer 1" are names too.
  static bool is_name(std::string_view field) {
    if (field.starts_with('#') && !only_field(field).empty()) return false;
    field.remove_prefix(std::min(field.find_first_not_of("_#%([ "), field.size()));
    return is_heading(field.substr(0, field.find(' '))) || field.starts_with("n_");
  }

  bool names_size(const SampledRow& row) const {
    return std::ranges::any_of(numeric_, [&](size_t i) {
      const std::string& name = row.fields[i];
      return hint_of(name, true) == NameHint::size ||
             (!asked_.empty() && folded_name(name) == asked_);
    });
  }

  /// pandas heads a table without names with ",0,1".
  bool is_pandas_numbering() const {
    const std::vector<std::string>& top = sample_.rows[0].fields;
    if (sample_.rows.size() < 2 || top.size() < 2 || !top[0].empty()) return false;
    for (size_t i = 1; i < top.size(); ++i) {
      if (top[i] != std::to_string(i - 1)) return false;
    }
    return !sample_.rows[1].fields[0].empty();
  }

  const TableSample& sample_;
  std::string asked_;
  /// The columns that hold mostly numbers.
  std::vector<size_t> numeric_;
};

/// In "utt1 512,80", as ESPnet lists shapes, the number after the comma is not the length.
void refuse_shapes(const TableSample& sample, size_t first) {
  const auto ends_in_number = [](const SampledRow& row) {
    const size_t space = row.fields[0].rfind(' ');
    return space != std::string::npos && parse_number(row.fields[0].substr(space + 1));
  };
  if (sample.dialect.separator == ',' &&
      std::all_of(sample.rows.begin() + first, sample.rows.end(), ends_in_number)) {
    refuse("in {} the size could be before the comma or after it; use one separator, or --column",
           quote(sample.rows[first].text));
  }
}

}  // namespace

std::optional<TableLayout> table_layout(std::string_view head, const SizeOptions& options) {
  const std::optional<TableSample> sample = sample_table(head);
  if (!sample) return std::nullopt;
  const std::vector<SampledRow>& rows = sample->rows;
  const HeaderSearch search(*sample, options);
  if (!search.found_numbers()) return std::nullopt;
  const std::optional<size_t> header_row = search.header_row();
  const size_t first = header_row ? *header_row + 1 : search.first_data_row();
  if (first >= rows.size()) return std::nullopt;
  if (!header_row && first > 0 && !is_list_cell(rows[first].fields[0]) &&
      starts_literal(rows[first].text)) {
    at_place("line", rows[first].line,
             [&] { refuse("a list or a record starts here; remove the lines above it"); });
  }

  const SampledRow* header = header_row ? &rows[*header_row] : nullptr;
  if (const auto& comment = sample->comment; !header && comment &&
                                             comment->fields.size() == sample->width &&
                                             search.could_be_header(*comment)) {
    header = &*comment;
  }
  if (header == nullptr) {
    const bool is_irregular = 2 * sample->regular_rows <= rows.size() - first;
    if (is_irregular || rows[first].fields.size() < std::min<size_t>(2, sample->width))
      return std::nullopt;
    if (options.expect_images && options.column.empty()) return std::nullopt;
    if (options.column.empty()) refuse_shapes(*sample, first);
  }

  TableLayout layout{.dialect = sample->dialect,
                     .first_line = header_row
                                       ? header->line + std::ranges::count(header->text, '\n') + 1
                                       : rows[first].line,
                     .columns = header != nullptr ? header->fields.size() : sample->width,
                     .has_header = header != nullptr};
  std::vector<Column> columns = columns_of(*sample, first, layout.columns);
  for (size_t i = 0; header != nullptr && i < columns.size(); ++i)
    columns[i].name = unquoted(header->fields[i]);
  layout.choice = choose_columns(columns, options);
  for (size_t r = 0; r < header_row.value_or(first); ++r) layout.note_heading(rows[r].text);
  if (!layout.choice.note.empty()) layout.notes.push_back(layout.choice.note);
  return layout;
}

}  // namespace jagbench
