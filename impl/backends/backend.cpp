#include "impl/backends/backend.h"

#include "impl/backends/item_copies.h"
#include "impl/core/named.h"

namespace jagbench {

const std::vector<std::string>& batch_layout_names() {
  static const std::vector<std::string> names{"padded", "bucketed", "per-item",
                                              "list",   "packed",   "block-masked"};
  return names;
}

const std::string& name_of(BatchLayout layout) {
  return batch_layout_names()[static_cast<size_t>(layout)];
}

BatchLayout parse_batch_layout(std::string_view name) {
  return static_cast<BatchLayout>(choice_index("layout", name, batch_layout_names()));
}

void write_back(const Problem& problem, const Values& outputs, const Values& inputs,
                const Threads& threads) {
  for (const Value& output : outputs) {
    if (!problem.updates_in_place(output.name)) continue;
    copy_items(output.ragged(), get_named(inputs, output.name, "input").ragged(), threads);
  }
}

}  // namespace jagbench
