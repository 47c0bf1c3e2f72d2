#include "harness/model/declared_op.h"

#include <map>
#include <stdexcept>

#include "harness/model/declared_shapes.h"
#include "impl/core/error.h"
#include "impl/kernels/kernel.h"
#include "suites/reference/reference.h"

namespace jagbench {
namespace {

/// One item's work, as the plug-in counts it.
class ItemCounts {
 public:
  ItemCounts(std::string op, std::string second_length, AskPython ask)
      : op_(std::move(op)), second_length_(std::move(second_length)), ask_(std::move(ask)) {}

  double operator()(const char* what, Extent extent, NamedSizes sizes) {
    if (!second_length_.empty()) sizes[second_length_] = extent.width;
    const auto key = std::tuple(std::string(what), extent.rows, sizes);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    return known_[key] = ask_({{"do", "count"},
                               {"op", op_},
                               {"what", what},
                               {"rows", extent.rows},
                               {"sizes", sizes}});
  }

 private:
  std::string op_;
  std::string second_length_;
  AskPython ask_;
  std::map<std::tuple<std::string, int64_t, NamedSizes>, double> known_;
};

void set_bytes(Problem& problem, const NamedSizes& sizes, ItemCounts& count) {
  double elements = 0;
  for (int64_t item = 0; item < problem.batch(); ++item)
    elements += count("elements", problem.extent(item), sizes);
  const double bytes = elements * static_cast<double>(size_of(problem.dtype()));
  problem.unread_bytes = -static_cast<int64_t>(std::min(bytes, 0x1p62));
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands)
      problem.unread_bytes = checked_sum(problem.unread_bytes, operand.bytes());
  }
}

/// An op has a backward pass if it has a factory for one. The strategies decline an op without a
/// forward kernel, so they never call this.
std::unique_ptr<Kernel> no_backward_kernel(const KernelSetup& /*setup*/) {
  throw std::logic_error("a plug-in's op has no built-in kernel");
}

}  // namespace

Reference& add_declared_op(Catalog& catalog, const std::string& plugin, const Json& declaration,
                           const AskPython& ask) {
  const std::string name = declaration.at("name");
  if (const Op* taken = find_named(catalog.ops, name); taken != nullptr && !taken->plugin.empty())
    refuse("there is already an op {}, from {}; rename one of them", quote(name),
           quote(taken->plugin));
  std::erase_if(catalog.ops, [&](const Op& op) { return op.name == name; });
  std::erase_if(catalog.references, [&](const Reference& entry) { return entry.name == name; });
  const DeclaredShapes shapes(declaration);
  const auto count = std::make_shared<ItemCounts>(name, shapes.second_length(), ask);
  const bool counts_elements = declaration.at("counts_elements");
  catalog.ops.push_back({.name = name,
                         .summary = declaration.at("summary"),
                         .inputs = shapes.input_specs(),
                         .defaults = params_from_json(declaration.at("params")),
                         .shape_rule =
                             [=](Problem& problem) {
                               shapes.apply(problem);
                               if (counts_elements)
                                 set_bytes(problem, shapes.sizes_of(problem), *count);
                             },
                         .item_flops =
                             [=](const Problem& problem, Extent extent) {
                               return (*count)("flops", extent, shapes.sizes_of(problem));
                             },
                         .backward_flops = declaration.at("backward_flops"),
                         .plugin = plugin});
  if (declaration.at("backward") == true) catalog.ops.back().cpu_backward = no_backward_kernel;
  std::vector<Variant> variants = shapes.variants();
  for (const Json& params : declaration.at("other_params")) {
    Variant other = variants.front();
    other.params = params_from_json(params);
    other.name = "with";
    for (const auto& entry : params.items())
      other.name += fmt::format(" {}={}", entry.key(), dump(entry.value()));
    if (find_named(variants, other.name) == nullptr) variants.push_back(std::move(other));
  }
  return catalog.references.emplace_back(Reference{.name = name,
                                                   .independent = Independent::neither,
                                                   .forward = nullptr,
                                                   .variants = std::move(variants),
                                                   .sums_rows = true});
}

}  // namespace jagbench
