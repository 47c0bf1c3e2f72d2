#include "harness/model/declared_op.h"

#include <map>
#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"
#include "suites/reference/reference.h"

namespace jagbench {
namespace {

/// The value of each named size, such as "D".
using NamedSizes = std::map<std::string, int64_t>;

/// The shapes of an op that a plug-in declares, as ("L", "D"), ("B", 4) or ("D").
class DeclaredShapes {
 public:
  /// Python has vetted `declaration`.
  explicit DeclaredShapes(const Json& declaration);

  std::vector<OpInput> input_specs() const;
  /// Gives the inputs their roles and adds the outputs, or refuses.
  void apply(Problem& problem) const;
  /// Of a problem that `apply` has passed.
  NamedSizes sizes_of(const Problem& problem) const;
  /// In the first every named size is the dim. If there are several, in the second they all differ.
  std::vector<Variant> variants() const;

 private:
  struct Size {
    std::string name;  ///< Empty for a fixed one.
    int64_t fixed = 0;
  };
  struct Shape {
    std::string name;
    Role role;
    /// Without the L or the B.
    std::vector<Size> sizes;
  };

  static std::vector<Shape> parse(const Json& operands);
  /// As an Operand has it.
  static Dims dims_of(const Shape& shape, const NamedSizes& sizes, int64_t batch);
  std::vector<InputPlan> plans(const Sizes& sizes, int64_t step) const;

  std::vector<Shape> inputs_;
  std::vector<Shape> outputs_;
};

DeclaredShapes::DeclaredShapes(const Json& declaration)
    : inputs_(parse(declaration.at("inputs"))), outputs_(parse(declaration.at("outputs"))) {}

std::vector<DeclaredShapes::Shape> DeclaredShapes::parse(const Json& operands) {
  std::vector<Shape> shapes;
  for (const Json& operand : operands) {
    Shape& shape = shapes.emplace_back(Shape{operand.at(0), Role::shared, {}});
    for (const Json& size : operand.at(1)) {
      if (size == "L" || size == "B") {
        shape.role = size == "L" ? Role::ragged : Role::per_item;
      } else {
        shape.sizes.push_back(size.is_string() ? Size{size} : Size{"", size});
      }
    }
  }
  return shapes;
}

Dims DeclaredShapes::dims_of(const Shape& shape, const NamedSizes& sizes, int64_t batch) {
  Dims dims = shape.role == Role::per_item ? Dims{batch} : Dims{};
  for (const Size& size : shape.sizes) {
    // Only a batch of no items leaves a size unknown.
    const auto known = sizes.find(size.name);
    dims.push_back(known != sizes.end() ? known->second : size.fixed);
  }
  return dims;
}

std::vector<OpInput> DeclaredShapes::input_specs() const {
  std::vector<OpInput> specs;
  specs.reserve(inputs_.size());
  for (const Shape& shape : inputs_) specs.push_back({shape.name});
  return specs;
}

NamedSizes DeclaredShapes::sizes_of(const Problem& problem) const {
  NamedSizes sizes;
  for (const Shape& shape : inputs_) {
    const Dims& given = problem.input(shape.name).shape;
    int dim = shape.role == Role::per_item ? 1 : 0;
    for (const Size& size : shape.sizes) {
      if (!size.name.empty() && dim < given.rank()) sizes.try_emplace(size.name, given[dim]);
      ++dim;
    }
  }
  return sizes;
}

void DeclaredShapes::apply(Problem& problem) const {
  const NamedSizes sizes = sizes_of(problem);
  for (const Shape& shape : inputs_) {
    const Dims dims = dims_of(shape, sizes, problem.batch());
    Operand& input = problem.input(shape.name);
    if (shape.role != Role::ragged) {
      require_shape(problem, shape.name, dims);
      input.role = shape.role;
      continue;
    }
    require_ragged(problem, shape.name);
    if (input.has_no_items()) input.shape = dims;
    if (input.grids || input.shape != dims)
      refuse("{} must have rows of {}, got {}", shape.name, to_string(dims), shape_text(input));
    require_same_lengths(problem.inputs.front(), input);
  }
  for (const Shape& shape : outputs_) {
    problem.outputs.push_back({shape.name, shape.role, problem.dtype(),
                               dims_of(shape, sizes, problem.batch()),
                               shape.role == Role::ragged ? problem.lengths : Lengths()});
  }
}

std::vector<InputPlan> DeclaredShapes::plans(const Sizes& sizes, int64_t step) const {
  NamedSizes named;
  std::vector<InputPlan> all;
  for (const Shape& shape : inputs_) {
    for (const Size& size : shape.sizes) {
      if (!size.name.empty()) named.try_emplace(size.name, sizes.dim + step * std::ssize(named));
    }
    all.push_back(
        {shape.name, shape.role == Role::ragged, dims_of(shape, named, sizes.lengths.size())});
  }
  return all;
}

std::vector<Variant> DeclaredShapes::variants() const {
  const auto with_step = [&](const char* name, int64_t step) {
    return Variant{
        name, [shapes = *this, step](const Sizes& sizes) { return shapes.plans(sizes, step); }};
  };
  std::vector<Variant> all{with_step("", 0)};
  if (!std::ranges::equal(plans({}, 0), plans({}, 1), {}, &InputPlan::shape, &InputPlan::shape))
    all.push_back(with_step("sizes that differ", 3));
  return all;
}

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
