#include "harness/model/declared_op.h"

#include "harness/model/declared_shapes.h"
#include "harness/model/text/json.h"

namespace jagbench {
namespace {

/// One item's work, as the plug-in counts it.
class ItemCounts {
 public:
  ItemCounts(std::string op, AskPython ask) : op_(std::move(op)), ask_(std::move(ask)) {}

  double operator()(const char* what, int64_t rows, const NamedSizes& sizes) {
    const auto key = std::tuple(std::string(what), rows, sizes);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    return known_[key] = ask_(
               {{"do", "count"}, {"op", op_}, {"what", what}, {"rows", rows}, {"sizes", sizes}});
  }

 private:
  std::string op_;
  AskPython ask_;
  std::map<std::tuple<std::string, int64_t, NamedSizes>, double> known_;
};

void set_bytes(Problem& problem, const NamedSizes& sizes, ItemCounts& count) {
  double elements = 0;
  for (const int64_t rows : problem.lengths.values()) elements += count("elements", rows, sizes);
  const double bytes = elements * static_cast<double>(size_of(problem.dtype()));
  problem.unread_bytes = -static_cast<int64_t>(std::min(bytes, 0x1p62));
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands)
      problem.unread_bytes = checked_sum(problem.unread_bytes, operand.bytes());
  }
}

}  // namespace

void add_declared_op(Catalog& catalog, const std::string& plugin, const Json& declaration,
                     const AskPython& ask, Oracle oracle) {
  const std::string name = declaration.at("name");
  if (find_named(catalog.ops, name) != nullptr) refuse("there is already an op {}", quote(name));
  const DeclaredShapes shapes(declaration);
  const auto count = std::make_shared<ItemCounts>(name, ask);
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
                               return (*count)("flops", extent.rows, shapes.sizes_of(problem));
                             },

                         .plugin = plugin});
  catalog.references.push_back({.name = name,
                                .independent = Independent::neither,
                                .forward = std::move(oracle),
                                .variants = shapes.variants(),
                                .sums_rows = true});
}

}  // namespace jagbench
