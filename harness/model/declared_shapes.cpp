#include "harness/model/declared_shapes.h"

#include "harness/model/text/json.h"
#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench {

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

}  // namespace jagbench
