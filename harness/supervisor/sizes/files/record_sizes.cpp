#include "harness/supervisor/sizes/files/record_sizes.h"

#include <algorithm>
#include <map>

#include "harness/supervisor/sizes/files/size_fields.h"
#include "harness/supervisor/sizes/files/table.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

/// A longer list is an item's tokens, and no row of a table.
constexpr int64_t kMostListFields = 16;
constexpr size_t kMostKeys = 10'000;
constexpr size_t kLongestPrefix = 1000;

/// Bounds the sample's memory where records have very many keys.
constexpr size_t kMostSampledKeys = 200'000;
/// Lists of one length up to this are rows of a table, such as [height, width].
constexpr int64_t kWidestRow = 8;

/// A bare number has no thousands separator, but one in quotes may.
NumberStyle style_of(const Record::Field& field, bool fractions) {
  return {',', fractions || field.kind == LiteralReader::Kind::word};
}

const char* name_of(Record::Shape shape) {
  if (shape == Record::Shape::single) return "a number";
  return shape == Record::Shape::list ? "a list" : "an object";
}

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

void RecordSizes::add(const Record& record) {
  if (choice_) return add_chosen(record);
  sample_.push_back(record);
  sampled_fields_ += record.fields().size();
  if (sample_.size() == kSampledRows || sampled_fields_ > kMostSampledKeys) flush();
}

void RecordSizes::flush() {
  if (choice_ || sample_.empty()) return;
  choose();
  for (const Record& record : std::exchange(sample_, {})) add_chosen(record);
}

bool RecordSizes::takes_list_lengths() const {
  if (shape_ != Record::Shape::list || !sizes_.options().column.empty()) return false;
  const int64_t first = sample_.front().length();
  return first == 0 || first > kWidestRow || std::ranges::any_of(sample_, [&](const Record& one) {
           return one.shape() == shape_ && one.length() != first;
         });
}

std::vector<Column> RecordSizes::sampled_columns() const {
  std::vector<Column> columns;
  std::map<std::string_view, size_t> by_name;
  for (const Record& record : sample_) {
    if (record.shape() != shape_) continue;
    size_t next = 0;
    for (const Record::Field& field : record.fields()) {
      const size_t position = shape_ == Record::Shape::object
                                  ? by_name.try_emplace(field.name, columns.size()).first->second
                                  : next++;
      if (position == columns.size()) columns.push_back({field.name});
      Column& column = columns[position];
      if (field.kind == LiteralReader::Kind::list) {
        column.numbers.push_back(static_cast<double>(field.length));
        ++column.lists;
      } else if (const auto number = number_in(field.text, style_of(field, false))) {
        column.numbers.push_back(*number);
      } else {
        ++column.others;
      }
    }
  }
  return columns;
}

void RecordSizes::choose() {
  shape_ = sample_.front().shape();
  list_lengths_ = takes_list_lengths();
  if (list_lengths_) {
    choice_.emplace().note = "took the lengths of its lists for the sizes";
  } else {
    const std::vector<Column> columns = sampled_columns();
    if (columns.empty()) refuse("its records are empty");
    choice_ = choose_columns(columns, sizes_.options());
    for (const Column& column : columns) names_.push_back(column.name);
    for (const auto& column : {std::optional(choice_->size), choice_->width, choice_->count}) {
      if (column) wanted_keys_.push_back(names_[*column]);
    }
  }
  if (!choice_->note.empty()) sizes_.note(choice_->note);
}

Written RecordSizes::value_of(const Record& record, size_t column, bool is_size) const {
  const std::string& name = names_[column];
  const Record::Field* found = nullptr;
  if (shape_ != Record::Shape::object) {
    if (column >= record.fields().size()) refuse("the list has no value {}", column + 1);
    found = &record.fields()[column];
  } else {
    for (const Record::Field& field : record.fields()) {
      if (field.name != name) continue;
      if (found != nullptr) refuse("the key {} is given twice", quote(name));
      found = &field;
    }
    if (found == nullptr) refuse("the record has no {}", quote(name));
  }
  const bool wants_list = is_size && choice_->of_lists;
  if (found->kind == LiteralReader::Kind::list) {
    if (!wants_list) refuse("there is a list where other records have a number");
    return {static_cast<double>(found->length)};
  }
  const std::string& text = found->text;
  if (wants_list) refuse("{} is not a list", quote(text));
  // In [1,024] the comma stands between thousands.
  if (text.size() == 3 && text[0] == '0' && text[1] != '.' && shape_ != Record::Shape::object)
    refuse("{} starts with 0; write lists without thousands separators", quote(text));
  const bool fractions = is_size && sizes_.options().scale;
  return {require_number(text, style_of(*found, fractions)), text};
}

void RecordSizes::add_chosen(const Record& record) {
  at_place("line", record.line(), [&] {
    if (record.shape() != shape_) {
      refuse("expected {} like the first, got {}", name_of(shape_),
             record.shape() == Record::Shape::single ? quote(record.fields()[0].text)
                                                     : name_of(record.shape()));
    }
    if (list_lengths_) return sizes_.add_length({static_cast<double>(record.length())});
    const Written size = value_of(record, choice_->size, true);
    const Written count = choice_->count ? value_of(record, *choice_->count, false) : Written{1};
    if (!choice_->width) return sizes_.add_length(size, count);
    sizes_.add_image(size, value_of(record, *choice_->width, false), count);
  });
}

}  // namespace jagbench
