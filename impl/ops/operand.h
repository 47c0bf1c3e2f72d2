#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "impl/core/value.h"

namespace jagbench {

/// How many rows each item of a batch has. Copies share one array.
class Lengths {
 public:
  Lengths() : Lengths(std::vector<int64_t>{}) {}
  /// Refuses a negative length and a total that overflows.
  explicit Lengths(std::vector<int64_t> lengths);

  int64_t size() const { return std::ssize(*values_); }
  int64_t operator[](int64_t item) const { return (*values_)[static_cast<size_t>(item)]; }
  const std::vector<int64_t>& values() const { return *values_; }
  int64_t total() const { return total_; }
  int64_t longest() const { return longest_; }
  /// Real rows over padded rows; 1 when there are none.
  double fill() const;

 private:
  std::shared_ptr<const std::vector<int64_t>> values_;
  int64_t total_ = 0;
  int64_t longest_ = 0;
};

/// How an operand relates to the batch's items.
enum class Role : uint8_t {
  ragged,    ///< Each item has its own rows.
  per_item,  ///< Dense, with one entry of its first dim for each item.
  shared,    ///< Dense, and the same for all items.
};

/// An input or output described without its elements.
struct Operand {
  std::string name;
  Role role = Role::shared;
  DType dtype = DType::f32;
  Dims shape;         ///< If ragged, of one row; otherwise of the whole tensor.
  Lengths lengths{};  ///< Only if ragged.

  /// Only if several dims are ragged: each item's dims up to the last of those. Strategies and
  /// kernels see them flattened, as `lengths` rows.
  std::shared_ptr<const std::vector<Dims>> grids{};
  /// The problem's item that this operand's first belongs to. Nearly always an operand has them
  /// all.
  int64_t first_item = 0;
  /// Only of an i64 vector, or a batch of them: its elements, for shape rules that depend on them.
  /// Null where they are yet to be made up.
  std::shared_ptr<const std::vector<int64_t>> indices{};
  /// Its two ragged dims are a height and a width, which a padded layout pads one by one.
  bool planar = false;
  /// The index that stands for padding, where a padded layout has that and no mask.
  std::optional<int64_t> padding_index{};

  Dims item_shape(int64_t item) const;
  /// Of the problem's `item`; 0 if the operand has no part in it.
  int64_t rows_of(int64_t item) const { return has_item(item) ? lengths[item - first_item] : 0; }
  bool has_item(int64_t item) const {
    return item >= first_item && item < first_item + lengths.size();
  }

  bool is_ragged() const { return role == Role::ragged; }
  /// A batch of no items has no row shape or dtype of its own.
  bool has_no_items() const { return is_ragged() && lengths.size() == 0; }
  int64_t elements() const;
  int64_t bytes() const { return checked_product(elements(), size_of(dtype)); }
  /// Of one row of a ragged operand.
  int64_t row_bytes() const { return checked_product(shape.product(), size_of(dtype)); }
};

/// For `Operand::indices`.
inline auto shared_indices(std::vector<int64_t> indices) {
  return std::make_shared<const std::vector<int64_t>>(std::move(indices));
}

/// Gives `operand` these shapes of its items' ragged dims, and the lengths that they flatten to.
void set_grids(Operand& operand, std::vector<Dims> grids);

/// As "<L, 4>" for a ragged operand and "(3, 4)" for a dense one.
std::string shape_text(const Operand& operand);

/// Takes a batch as its items lie, whatever its `ragged_dim`.
Operand describe(const Value& value);
std::vector<Operand> describe(const Values& values);

/// One item of `operand` as its rows: a view, unless several ragged dims cannot be flattened in
/// place.
Tensor as_rows(const Tensor& item, const Operand& operand,
               const Allocator& allocator = default_allocator());

/// Uninitialised memory for an operand; a ragged one becomes a list of separate tensors.
Value allocate_as_list(const Operand& operand, const Allocator& allocator);

}  // namespace jagbench
