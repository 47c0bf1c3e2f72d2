#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/supervisor/sizes/files/literal_reader.h"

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

}  // namespace jagbench
