#include "harness/supervisor/sizes/files/rows.h"

#include <algorithm>

#include "harness/model/text/text_file.h"
#include "harness/supervisor/sizes/files/placed_error.h"
#include "harness/supervisor/sizes/files/size_fields.h"

namespace jagbench {
namespace {

constexpr size_t kMostColumns = 100'000;

/// The position of the separator or the comment that ends the field at `start`, or else the size.
size_t field_end(std::string_view text, size_t start, Dialect dialect, bool& in_quotes) {
  const bool loose = dialect.quoting == Quoting::loose;
  bool quotes_count = loose;
  if (dialect.quoting == Quoting::csv) {
    size_t first = start;
    while (dialect.separator != ' ' && first < text.size() && text[first] == ' ') ++first;
    quotes_count = first < text.size() && text[first] == '"';
  }
  if (!quotes_count) return std::min(text.find(dialect.separator, start), text.size());
  for (size_t i = start; i < text.size(); ++i) {
    if (text[i] == '"') in_quotes = !in_quotes;
    if (in_quotes) continue;
    if (text[i] == dialect.separator) return i;
    // Within a field, as in a file's name, "#" starts no comment.
    if (loose && text[i] == '#' && i > 0 && text.substr(i - 1).starts_with(" # ")) return i;
  }
  return text.size();
}

}  // namespace

bool split_fields(std::string_view text, Dialect dialect, Fields& fields) {
  fields.clear();
  bool in_quotes = false;
  for (size_t start = 0;;) {
    const size_t end = field_end(text, start, dialect, in_quotes);
    const std::string_view field = trim(text.substr(start, end - start));
    if (!field.empty() || dialect.separator != ' ') fields.push_back(field);
    if (end == text.size() || text[end] != dialect.separator) return !in_quotes;
    if (fields.size() >= kMostColumns) refuse("there are more than {} columns", kMostColumns);
    start = end + 1;
  }
}

size_t filled_width(const Fields& fields) {
  size_t width = fields.size();
  while (width > 0 && fields[width - 1].empty()) --width;
  return width;
}

bool RowReader::next() {
  while (stream_.next_line(text_)) {
    if (text_.empty() || is_fence(text_)) continue;
    line_ = stream_.line_number();
    at_place("line", line_, [&] { split_row(); });
    const auto is_empty = [&](std::string_view field) {
      return field.empty() || (dialect_.quoting == Quoting::csv && field == "\"\"");
    };
    if (!std::ranges::all_of(fields_, is_empty)) return true;
  }
  return false;
}

void RowReader::split_row() {
  if (dialect_.separator == 0) return fields_.assign(1, only_field(text_));
  const std::string_view start = trim(text_);
  is_comment_ = start.starts_with('#') && only_field(start).empty();
  if (is_comment_) {
    split_fields(start.substr(1), dialect_, fields_);
  } else if (dialect_.quoting == Quoting::loose && only_field(text_).empty()) {
    fields_.clear();
  } else if (!split_fields(text_, dialect_, fields_) && dialect_.quoting == Quoting::csv) {
    join_quoted_lines();
  }
}

void RowReader::join_quoted_lines() {
  joined_ = text_;
  const std::string opening = quote(fields_.back());
  for (bool closed = false; !closed;) {
    std::string_view line;
    if (joined_.size() > TextStream::kLongestLine || !stream_.next_line(line))
      refuse("the quote that starts {} is not closed", opening);
    (joined_ += '\n') += line;
    closed = std::ranges::count(line, '"') % 2 == 1;
  }
  text_ = joined_;
  // A stray quote would otherwise swallow the rows up to the next one.
  const auto is_stray = [](std::string_view field) {
    return field.find('\n') != std::string_view::npos && !field.ends_with('"');
  };
  if (!split_fields(text_, dialect_, fields_) || std::ranges::any_of(fields_, is_stray))
    refuse("the quote that starts {} is not closed", opening);
}

}  // namespace jagbench
