#include "harness/model/declared_shapes.h"

#include <algorithm>
#include <numeric>

#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench {

DeclaredShapes::DeclaredShapes(const Json& declaration)
    : second_length_(declaration.at("second_length").get<std::string>()),
      inputs_(parse(declaration.at("inputs"), declaration.at("ranges"))),
      outputs_(parse(declaration.at("outputs"), declaration.at("ranges"))) {
  for (const Json& size : declaration.at("sizes")) {
    Rule& rule = rules_.emplace_back(
        Rule{size.at("name"), size.at("default").get<std::optional<int64_t>>(), size.at("least")});
    for (const Json& divisor : size.at("divisors")) rule.divisors.push_back(parse_size(divisor));
  }
}

DeclaredShapes::Size DeclaredShapes::parse_size(const Json& size) {
  return size.is_string() ? Size{size} : Size{"", size};
}

std::vector<DeclaredShapes::Shape> DeclaredShapes::parse(const Json& operands,
                                                         const Json& ranges) const {
  std::vector<Shape> shapes;
  for (const Json& operand : operands) {
    Shape& shape = shapes.emplace_back(Shape{operand.at(0)});
    for (const Json& size : operand.at(1)) {
      if (size == "L" || size == "B" || size == second_length_) {
        shape.role = size == "B" ? Role::per_item : Role::ragged;
        shape.has_second_length = size == second_length_;
      } else {
        shape.sizes.push_back(parse_size(size));
      }
    }
    if (!ranges.contains(shape.name)) continue;
    const Json& range = ranges.at(shape.name);
    shape.range = Range{range.at("low"), parse_size(range.at("high")),
                        range.at("also").get<std::optional<int64_t>>()};
  }
  return shapes;
}

Dims DeclaredShapes::dims_of(const Shape& shape, const NamedSizes& sizes, int64_t batch) {
  Dims dims = shape.role == Role::per_item ? Dims{batch} : Dims{};
  for (const Size& size : shape.sizes) dims.push_back(size.in(sizes));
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
  for (const Rule& rule : rules_) {
    if (rule.fallback && problem.params.contains(rule.name))
      sizes[rule.name] = require_whole(rule.name, problem.param<double>(rule.name), 1, INT32_MAX);
  }
  return sizes;
}

void DeclaredShapes::require_rules_met(const NamedSizes& sizes) const {
  for (const Rule& rule : rules_) {
    if (!sizes.contains(rule.name)) continue;
    const int64_t value = sizes.at(rule.name);
    const std::string flag = rule.fallback ? fmt::format("--shape {}=", rule.name) : "--dim";
    if (value < rule.least)
      refuse("{} must be at least {}, got {}; {} sets it", rule.name, rule.least, value, flag);
    for (const Size& divisor : rule.divisors) {
      const int64_t step = divisor.in(sizes);
      if (step == 0 || value % step == 0) continue;
      refuse("{} must be a multiple of {}{}, got {}; {} sets it", rule.name,
             divisor.name.empty() ? "" : divisor.name + " = ", step, value, flag);
    }
  }
}

void DeclaredShapes::require_in_range(const Operand& input, const Range& range,
                                      const NamedSizes& sizes) {
  if (!input.indices) return;
  const int64_t high = range.high.in(sizes);
  for (const int64_t value : *input.indices) {
    if ((value < range.low || value >= high) && value != range.also)
      refuse("{} holds {}, outside [{}, {})", input.name, value, range.low, high);
  }
}

void DeclaredShapes::apply(Problem& problem) const {
  const NamedSizes sizes = sizes_of(problem);
  // A batch of no items has no sizes of its own, and gets 0 for them.
  if (problem.batch() > 0) require_rules_met(sizes);
  const Operand* second = nullptr;
  for (const Shape& shape : inputs_) {
    const Dims dims = dims_of(shape, sizes, problem.batch());
    Operand& input = problem.input(shape.name);
    if (shape.range) {
      if (input.has_no_items()) input.dtype = DType::i64;
      if (input.dtype != DType::i64)
        refuse("{} must be i64, got {}", shape.name, name_of(input.dtype));
      require_in_range(input, *shape.range, sizes);
    }
    if (shape.role != Role::ragged) {
      if (!shape.range) require_shape(problem, shape.name, dims);
      if (input.is_ragged() || input.shape != dims)
        refuse("{} must have the shape {}, got {}", shape.name, to_string(dims), shape_text(input));
      input.role = shape.role;
      continue;
    }
    if (!shape.range) require_ragged(problem, shape.name);
    if (input.has_no_items()) input.shape = dims;
    if (!input.is_ragged() || input.grids || input.shape != dims)
      refuse("{} must have rows of {}, got {}", shape.name, to_string(dims), shape_text(input));
    if (shape.has_second_length && second == nullptr) {
      second = &input;
      pair_lengths(problem, input);
    }
    require_same_lengths(shape.has_second_length ? *second : problem.inputs.front(), input);
  }
  for (const Shape& shape : outputs_) {
    Operand& output = problem.outputs.emplace_back(
        Operand{shape.name, shape.role, problem.dtype(), dims_of(shape, sizes, problem.batch())});
    if (shape.role == Role::ragged)
      output.lengths =
          shape.has_second_length && second != nullptr ? second->lengths : problem.lengths;
  }
}

NamedSizes DeclaredShapes::case_sizes(const Recipe& recipe, int64_t dim, NamedSizes given) const {
  int64_t followers = 0;
  for (int64_t place = 0; const Rule& rule : rules_) {
    // From 2 to 5, differing between neighbours and from case to case.
    const int64_t small = 2 + (dim + place++) % 4;
    const int64_t chosen = rule.name == recipe.wide               ? dim
                           : rule.fallback || !recipe.follows_dim ? small
                                                                  : dim + recipe.step * followers++;
    int64_t step = 1;
    for (const Size& divisor : rule.divisors) step = std::lcm(step, divisor.in(given));
    int64_t& value = given.try_emplace(rule.name, chosen).first->second;
    value = ceil_div(std::max(value, rule.least), step) * step;
  }
  return given;
}

std::vector<InputPlan> DeclaredShapes::plans(const Recipe& recipe, const Sizes& sizes) const {
  NamedSizes named = sizes.axes;
  for (const Rule& rule : rules_) named.try_emplace(rule.name, sizes.dim);
  std::vector<InputPlan> all;
  for (const Shape& shape : inputs_) {
    InputPlan& plan = all.emplace_back(InputPlan{shape.name, shape.role == Role::ragged,
                                                 dims_of(shape, named, sizes.lengths.size())});
    if (shape.has_second_length) plan.lengths = sizes.widths;
    if (!shape.range) continue;
    const Range& range = *shape.range;
    plan.index_range = IndexRange{.limit = range.high.in(named)-range.low,
                                  .other_share = recipe.range_ends && range.also ? 0.25 : 0,
                                  .other = range.also.value_or(range.low),
                                  .first = range.low,
                                  .end_share = recipe.range_ends ? 0.75 : 0};
  }
  return all;
}

std::vector<Variant> DeclaredShapes::variants() const {
  SizeKind kind{.second_batch = !second_length_.empty()};
  for (const Rule& rule : rules_) {
    if (rule.fallback) kind.axes.push_back({rule.name, "", *rule.fallback});
  }
  std::vector<Variant> all;
  const auto add = [&](std::string name, const Recipe& recipe) {
    kind.case_axes = [shapes = *this, recipe](int64_t dim, NamedSizes given) {
      return shapes.case_sizes(recipe, dim, std::move(given));
    };
    all.push_back(
        {std::move(name),
         [shapes = *this, recipe](const Sizes& sizes) { return shapes.plans(recipe, sizes); },
         {},
         kind});
  };
  // The cases' widths are meant for the innermost dim of the values.
  const auto& row =
      std::ranges::find_if(inputs_, [](const Shape& shape) { return !shape.range; })->sizes;
  const std::string innermost =
      !row.empty() && kind.has_axis(row.back().name) ? row.back().name : "";
  add("", {.wide = innermost});
  if (rules_.size() > kind.axes.size() + 1)
    add("sizes that differ", {.wide = innermost, .step = 3});
  for (const Rule& rule : rules_) {
    if (rule.fallback && rule.name != innermost)
      add(fmt::format("with {} as the width", rule.name),
          {.wide = rule.name, .follows_dim = false});
  }
  if (std::ranges::any_of(inputs_, [](const Shape& shape) { return shape.range.has_value(); }))
    add("the ends of the ranges", {.wide = innermost, .range_ends = true});
  return all;
}

}  // namespace jagbench
