#include "harness/supervisor/sizes/files/table_layout.h"

#include <algorithm>

#include <map>
#include <string>
#include <vector>
#include "harness/model/text/numbers.h"
#include "harness/supervisor/sizes/files/column_names.h"
#include "harness/supervisor/sizes/files/literal_reader.h"
#include "harness/supervisor/sizes/files/rows.h"
#include "harness/supervisor/sizes/files/size_fields.h"

namespace jagbench {
namespace {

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

/// Bounds the sample's memory where rows are very wide.
constexpr size_t kMostSampledFields = 500'000;

std::optional<double> sampled_number(std::string_view field, char separator) {
  if (is_list_cell(field)) {
    try {
      return static_cast<double>(list_cell_length(field));
    } catch (const InputError&) {
      return std::nullopt;
    }
  }
  const auto whole = number_in(field, {separator, false});
  return whole ? whole : number_in(field, {separator, true});
}

void gather_rows(std::string_view head, TableSample& sample) {
  TextStream text(head);
  RowReader reader(text, sample.dialect);
  bool above_numbers = true;
  size_t fields = 0;
  while (sample.rows.size() < kSampledRows && fields < kMostSampledFields && reader.next()) {
    SampledRow row{reader.line(),
                   std::string(reader.text()),
                   {reader.fields().begin(), reader.fields().end()}};
    for (const std::string& field : row.fields)
      row.numbers.push_back(sampled_number(field, sample.dialect.separator));
    fields += row.fields.size();
    if (reader.is_comment()) {
      if (above_numbers) sample.comment = std::move(row);
      continue;
    }
    above_numbers = above_numbers && !row.has_number();
    sample.rows.push_back(std::move(row));
  }
}

TableSample sample_in(std::string_view head, Dialect dialect) {
  TableSample sample{dialect};
  try {
    gather_rows(head, sample);
  } catch (const InputError&) {
    // The rows so far decide. If this dialect wins, reading finds the fault again.
  }
  std::map<size_t, size_t> rows_by_width;
  for (const SampledRow& row : sample.rows) {
    const bool is_lone_number = row.fields.size() == 1 && !is_list_cell(row.fields[0]);
    if (!row.has_number() || is_lone_number) continue;
    // On a tie the earlier stands, so that the odd row is the later one.
    if (const size_t rows = ++rows_by_width[row.fields.size()]; rows > sample.regular_rows) {
      sample.regular_rows = rows;
      sample.width = row.fields.size();
    }
  }
  return sample;
}

bool SampledRow::has_number() const {
  return std::ranges::any_of(numbers, [](const auto& number) { return number.has_value(); });
}

/// In the dialect that gives the most rows the same columns. Empty if `head`, the first lines of a
/// text, is no table in any.
std::optional<TableSample> sample_table(std::string_view head) {
  std::optional<TableSample> best;
  // From the separator that is rarest inside a field to the commonest.
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    if (separator != ',' && head.find(separator) == std::string_view::npos) continue;
    TableSample sample = sample_in(head, {separator, Quoting::csv});
    if (separator == '\t' || separator == '|') {
      TableSample literal = sample_in(head, {separator, Quoting::none});
      if (literal.regular_rows > sample.regular_rows) sample = std::move(literal);
    }
    // A later one must be clearly better, since titles and thousands hold commas and spaces too.
    const size_t to_beat = best ? best->regular_rows : 0;
    const bool splits_more = best && best->width == 1 && sample.width > 1;
    if (2 * sample.regular_rows > 3 * to_beat || (splits_more && sample.regular_rows >= to_beat))
      best = std::move(sample);
  }
  return best;
}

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
