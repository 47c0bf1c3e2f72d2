#include "harness/supervisor/sizes/files/table_sample.h"

#include <algorithm>
#include <map>

#include "harness/supervisor/sizes/files/size_fields.h"
#include "harness/supervisor/sizes/files/table.h"

namespace jagbench {
namespace {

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

}  // namespace

bool SampledRow::has_number() const {
  return std::ranges::any_of(numbers, [](const auto& number) { return number.has_value(); });
}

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

}  // namespace jagbench
