#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/model/text/text_stream.h"

namespace jagbench {

/// Trimmed, but with their quotes.
using Fields = std::vector<std::string_view>;

enum class Quoting {
  /// A quote is a character like any other, as in many TSV files of sentences.
  none,
  /// A field may be in quotes, and may then span lines.
  csv,
  /// Quotes count anywhere, but only within a line, and " # " starts a comment.
  loose,
};

struct Dialect {
  /// 0 if a line is one field. A run of spaces is one separator.
  char separator = 0;
  Quoting quoting = Quoting::loose;
};

/// False if the text ends inside quotes. Refuses an absurd number of fields.
bool split_fields(std::string_view text, Dialect dialect, Fields& fields);

/// How many there are up to the last that is not empty.
size_t filled_width(const Fields& fields);

/// The rows of a table, without its blank ones. What it returns lasts until the next row.
class RowReader {
 public:
  RowReader(TextStream& text, Dialect dialect) : stream_(text), dialect_(dialect) {}

  /// False at the end.
  bool next();

  std::string_view text() const { return text_; }
  /// Of a comment, those after its "#".
  const Fields& fields() const { return fields_; }
  bool is_comment() const { return is_comment_; }
  /// Where the row starts.
  const int64_t& line() const { return line_; }
  bool spans_lines() const { return stream_.line_number() > line_; }

 private:
  void split_row();
  void join_quoted_lines();

  TextStream& stream_;
  Dialect dialect_;
  std::string_view text_;
  std::string joined_;
  Fields fields_;
  bool is_comment_ = false;
  int64_t line_ = 0;
};

}  // namespace jagbench
