#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "impl/core/ragged.h"
#include "impl/core/tensor.h"

namespace jagbench {

/// An op's input or output: a dense tensor or a ragged batch, under its name.
struct Value {
  std::string name;
  std::variant<Tensor, Ragged> data;

  bool is_ragged() const { return std::holds_alternative<Ragged>(data); }
  const Tensor& dense() const { return std::get<Tensor>(data); }
  const Ragged& ragged() const { return std::get<Ragged>(data); }

  /// For code that treats both kinds alike: a batch's items, or the one dense tensor.
  int64_t tensor_count() const { return is_ragged() ? ragged().size() : 1; }
  Tensor tensor(int64_t index) const { return is_ragged() ? ragged().item(index) : dense(); }
};

using Values = std::vector<Value>;

}  // namespace jagbench
