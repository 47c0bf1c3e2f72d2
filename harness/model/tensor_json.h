#pragma once

#include <string>
#include <vector>

#include "harness/model/text/json.h"
#include "impl/core/value.h"
#include "impl/ops/op.h"

namespace jagbench {

/// The tensors of a case file, before any rounding, and before a batch's items must agree.
class ParsedValues {
 public:
  struct Numbers {
    Dims shape;
    DType dtype;
    std::vector<double> data;
  };
  struct Entry {
    std::string name;
    bool ragged;
    std::vector<Numbers> tensors;
  };

  explicit ParsedValues(std::vector<Entry> entries) : entries_(std::move(entries)) {}

  /// In their own dtypes. Refuses a batch whose items differ in dtype or rank.
  Values rounded() const { return build(false); }
  /// In float64.
  Values as_written() const { return build(true); }

 private:
  Values build(bool wide) const;

  std::vector<Entry> entries_;
};

/// An object of named tensors and batches. `dtype` applies to those that name none.
ParsedValues parse_values(const Json& json, DType dtype);

/// What `parse_values` reads back exactly.
Json values_to_json(const Values& values, DType dtype);

/// Why `value` is not what `operand` describes, if it is not.
std::optional<std::string> shape_difference(const Value& value, const Operand& operand);

}  // namespace jagbench
