#include "impl/ops/item_views.h"

namespace jagbench {

Value cut_into_items(const Tensor& whole, const Operand& operand, const Allocator& allocator) {
  const Tensor flat = whole.reshape({operand.elements()});
  std::vector<Tensor> items;
  items.reserve(operand.lengths.values().size());
  for (int64_t item = 0, start = 0; item < operand.lengths.size(); ++item) {
    const Dims shape = operand.item_shape(item);
    items.push_back(flat.narrow(0, start, shape.product()).reshape(shape));
    start += shape.product();
  }
  return {operand.name, Ragged::list(std::move(items), allocator)};
}

}  // namespace jagbench
