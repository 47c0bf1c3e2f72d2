#include "harness/supervisor/sizes/files/record.h"

#include <algorithm>

#include "impl/core/error.h"

namespace jagbench {
namespace {

/// A longer list is an item's tokens, and no row of a table.
constexpr int64_t kMostListFields = 16;
constexpr size_t kMostKeys = 10'000;
constexpr size_t kLongestPrefix = 1000;

}  // namespace

void Record::add_field(LiteralReader& reader, LiteralReader::Kind kind) {
  if (used_ == kMostKeys) refuse("a record has more than {} keys", kMostKeys);
  if (used_ == fields_.size()) fields_.emplace_back();
  Field& field = fields_[used_++];
  field.name.clear();
  if (!prefix_.empty()) field.name += prefix_;
  if (shape_ == Shape::object) field.name += reader.key();
  field.kind = kind;
  field.text.clear();
  if (kind == LiteralReader::Kind::word || kind == LiteralReader::Kind::string) {
    field.text += reader.text();
  } else {
    field.length = reader.skip_rest();
  }
}

void Record::add_members(LiteralReader& reader, const std::vector<std::string>& wanted) {
  while (reader.next()) {
    const LiteralReader::Kind kind = reader.begin_value();
    if (kind != LiteralReader::Kind::object || prefix_.size() > kLongestPrefix) {
      const auto is_this = [&](std::string_view name) {
        return name.size() == prefix_.size() + reader.key().size() && name.starts_with(prefix_) &&
               name.ends_with(reader.key());
      };
      if (wanted.empty() || std::any_of(wanted.begin(), wanted.end(), is_this)) {
        add_field(reader, kind);
      } else if (kind == LiteralReader::Kind::list || kind == LiteralReader::Kind::object) {
        reader.skip_rest();
      }
      continue;
    }
    const size_t outer = prefix_.size();
    (prefix_ += reader.key()) += '.';
    add_members(reader, wanted);
    prefix_.resize(outer);
  }
}

void Record::read(LiteralReader& reader, const std::vector<std::string>& wanted) {
  const LiteralReader::Kind kind = reader.begin_value();
  line_ = reader.line();
  used_ = 0;
  if (kind == LiteralReader::Kind::object) {
    shape_ = Shape::object;
    add_members(reader, wanted);
  } else if (kind == LiteralReader::Kind::list) {
    shape_ = Shape::list;
    for (length_ = 0; length_ < kMostListFields; ++length_) {
      if (!reader.next()) return;
      add_field(reader, reader.begin_value());
    }
    length_ += reader.skip_rest();
  } else {
    shape_ = Shape::single;
    add_field(reader, kind);
  }
}

}  // namespace jagbench
