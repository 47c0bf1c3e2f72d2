#pragma once

#include <optional>
#include <vector>

#include "harness/supervisor/sizes/files/column_choice.h"
#include "harness/supervisor/sizes/files/record.h"
#include "harness/supervisor/sizes/files/size_collector.h"

namespace jagbench {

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
