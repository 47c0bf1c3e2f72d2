#pragma once

#include <optional>
#include <vector>

#include <span>
#include <string>
#include "harness/supervisor/sizes/files/column_choice.h"
#include "harness/supervisor/sizes/files/literal_reader.h"
#include "harness/supervisor/sizes/files/size_collector.h"

namespace jagbench {

/// One item of a list, or one line of JSON Lines, as a row of named fields.
class Record {
 public:
  enum class Shape { single, list, object };

  struct Field {
    /// With a point between nested keys. Empty outside an object.
    std::string name;
    /// Of a word or a string.
    std::string text;
    LiteralReader::Kind kind = LiteralReader::Kind::word;
    /// Of a list.
    int64_t length = 0;
  };

  /// Takes the reader's next value. Of an object it keeps the `wanted` fields, or all if none are.
  void read(LiteralReader& reader, const std::vector<std::string>& wanted);

  Shape shape() const { return shape_; }
  /// Of a long list, only the first few.
  std::span<const Field> fields() const { return {fields_.data(), used_}; }
  /// Of a list.
  int64_t length() const { return length_; }
  const int64_t& line() const { return line_; }

 private:
  void add_field(LiteralReader& reader, LiteralReader::Kind kind);
  void add_members(LiteralReader& reader, const std::vector<std::string>& wanted);

  Shape shape_ = Shape::single;
  /// Those past `used_` are kept for their strings' memory.
  std::vector<Field> fields_;
  size_t used_ = 0;
  /// Of the object being read, up to its last point.
  std::string prefix_;
  int64_t length_ = 0;
  int64_t line_ = 0;
};

/// Takes a size from each record, by the field that the first of them show to hold it.
class RecordSizes {
 public:
  explicit RecordSizes(SizeCollector& sizes) : sizes_(sizes) {}

  void add(const Record& record);
  /// Must follow the last record.
  void flush();

  /// Whether a field was chosen, so that any refusal since was of a value.
  bool has_chosen() const { return choice_.has_value(); }
  /// Empty until then.
  const std::vector<std::string>& wanted_keys() const { return wanted_keys_; }

 private:
  void choose();
  bool takes_list_lengths() const;
  std::vector<Column> sampled_columns() const;
  void add_chosen(const Record& record);
  Written value_of(const Record& record, size_t column, bool is_size) const;

  SizeCollector& sizes_;
  std::vector<Record> sample_;
  size_t sampled_fields_ = 0;
  Record::Shape shape_ = Record::Shape::single;
  std::optional<ColumnChoice> choice_;
  /// Whether the records are lists whose own lengths are the sizes.
  bool list_lengths_ = false;
  std::vector<std::string> names_;
  std::vector<std::string> wanted_keys_;
};

}  // namespace jagbench
