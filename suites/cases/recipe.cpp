#include "suites/cases/recipe.h"

#include "impl/core/named.h"
#include "suites/cases/patterns.h"

namespace jagbench {
namespace {

const Variant& variant_of(const Recipe& recipe, const Reference& reference) {
  return get_named(reference.variants, recipe.variant, "variant");
}

std::vector<InputPlan> plans_of(const Recipe& recipe, const Reference& reference) {
  return variant_of(recipe, reference).inputs(recipe.lengths, recipe.dim);
}

Operand operand_of(const InputPlan& plan, const Recipe& recipe) {
  if (plan.indices)
    return {.name = plan.name, .dtype = DType::i64, .shape = plan.shape, .indices = *plan.indices};
  if (!plan.ragged) return {plan.name, Role::shared, recipe.dtype, plan.shape};
  Operand operand{plan.name, Role::ragged, recipe.dtype, plan.shape,
                  plan.lengths.value_or(recipe.lengths)};
  if (!plan.second_ragged_dim || operand.has_no_items()) return operand;
  std::vector<Dims> grids;
  std::vector<int64_t> cells;
  for (const int64_t length : operand.lengths.values()) {
    grids.push_back({length, 1 + (std::ssize(grids) + 1) % 3});
    cells.push_back(grids.back().product());
  }
  operand.lengths = Lengths(std::move(cells));
  operand.grids = std::make_shared<const std::vector<Dims>>(std::move(grids));
  return operand;
}

void fill(const Tensor& tensor, int64_t item, const Pattern& pattern, double scale,
          Random& random) {
  constexpr int64_t kChunk = 4096;
  const int64_t count = tensor.elements();
  std::vector<double> values(static_cast<size_t>(std::min(count, kChunk)));
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t size = std::min(kChunk, count - done);
    for (int64_t i = 0; i < size; ++i) {
      values[static_cast<size_t>(i)] = scale * pattern.draw(random, {item, done + i, count});
    }
    write_elements(values.data(), size, tensor.dtype(),
                   tensor.data() + done * size_of(tensor.dtype()), 1);
  }
}

}  // namespace

Problem problem_of(const Recipe& recipe, const Op& op, const Reference& reference) {
  std::vector<Operand> inputs;
  for (const InputPlan& plan : plans_of(recipe, reference)) {
    inputs.push_back(operand_of(plan, recipe));
  }
  Params params = recipe.params;
  params.merge(Params(variant_of(recipe, reference).params));
  if (recipe.pass != Pass::forward) {
    Operand grad_y = make_problem(op, inputs, params).outputs.front();
    grad_y.name = "grad_y";
    inputs.push_back(std::move(grad_y));
  }
  return make_problem(op, std::move(inputs), params, recipe.pass);
}

Values make_inputs(const Recipe& recipe, const Problem& problem, const Reference& reference) {
  const std::vector<InputPlan> plans = plans_of(recipe, reference);
  const Pattern& chosen = get_named(patterns(), recipe.pattern, "pattern");
  Values inputs;
  for (const Operand& operand : problem.inputs) {
    if (operand.dtype == DType::i64) {
      inputs.push_back({operand.name, Tensor::index(operand.indices)});
      continue;
    }
    const InputPlan* plan = find_named(plans, operand.name);
    const bool patterned =
        plan == nullptr ? chosen.suits_gradients : operand.is_ragged() || plan == &plans.front();
    Random random(recipe.seed, operand.name);
    const Value& value = inputs.emplace_back(allocate_as_list(operand, default_allocator()));
    for (int64_t item = 0; item < value.tensor_count(); ++item) {
      fill(value.tensor(item), item, patterned ? chosen : patterns().front(),
           plan != nullptr ? plan->scale : 1, random);
    }
  }
  return inputs;
}

}  // namespace jagbench
