#include "suites/cases/recipe.h"

#include "impl/core/named.h"
#include "suites/cases/patterns.h"

namespace jagbench {
namespace {

const Variant& variant_of(const Recipe& recipe, const Reference& reference) {
  return get_named(reference.variants, recipe.variant, "variant");
}

std::vector<InputPlan> plans_of(const Recipe& recipe, const Reference& reference) {
  return variant_of(recipe, reference).inputs(recipe.lengths.size(), recipe.dim);
}

Operand operand_of(const InputPlan& plan, const Recipe& recipe) {
  if (!plan.ragged) return {plan.name, Role::shared, recipe.dtype, plan.shape};
  return {plan.name, Role::ragged, recipe.dtype, plan.shape, recipe.lengths};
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
  return make_problem(op, std::move(inputs), params);
}

Values make_inputs(const Recipe& recipe, const Reference& reference) {
  Values inputs;
  for (const InputPlan& plan : plans_of(recipe, reference)) {
    const Pattern& pattern =
        get_named(patterns(), plan.ragged ? recipe.pattern : "ordinary", "pattern");
    Random random(recipe.seed, plan.name);
    const Value& value =
        inputs.emplace_back(allocate_as_list(operand_of(plan, recipe), default_allocator()));
    for (int64_t item = 0; item < value.tensor_count(); ++item) {
      fill(value.tensor(item), item, pattern, plan.scale, random);
    }
  }
  return inputs;
}

}  // namespace jagbench
