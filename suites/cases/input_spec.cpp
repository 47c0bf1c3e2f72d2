#include "suites/cases/input_spec.h"

#include "impl/core/named.h"
#include "impl/ops/item_views.h"
#include "suites/cases/patterns.h"

namespace jagbench {
namespace {

const Variant& variant_of(const InputSpec& input_spec, const Reference& reference) {
  return get_named(reference.variants, input_spec.variant, "variant");
}

std::vector<InputPlan> plans_of(const InputSpec& input_spec, const Reference& reference) {
  return variant_of(input_spec, reference)
      .inputs({input_spec.lengths, input_spec.dim, input_spec.widths, input_spec.size_axes,
               input_spec.table_rows});
}

Operand operand_of(const InputPlan& plan, const InputSpec& input_spec) {
  if (plan.indices)
    return {.name = plan.name,
            .dtype = DType::i64,
            .shape = plan.shape,
            .indices = shared_indices(*plan.indices)};
  const DType dtype = plan.index_range ? DType::i64 : input_spec.dtype;
  if (!plan.ragged) return {plan.name, Role::shared, dtype, plan.shape};
  Operand operand{plan.name, Role::ragged, dtype, plan.shape,
                  plan.lengths.value_or(input_spec.lengths)};
  if (!plan.second_lengths || operand.has_no_items()) return operand;
  std::vector<Dims> grids;
  grids.reserve(static_cast<size_t>(operand.lengths.size()));
  for (int64_t item = 0; item < operand.lengths.size(); ++item)
    grids.push_back({operand.lengths[item], (*plan.second_lengths)[item]});
  set_grids(operand, std::move(grids));
  return operand;
}

/// The ordinary range of values, [-2, 2), spans a byte's. NaN is black.
double as_byte(double value) {
  return value > -2 ? std::min(std::floor(64 * (value + 2)), 255.0) : 0;
}

const Pattern& pattern_of(const InputSpec& input_spec) {
  const Pattern* targeted = find_named(targeted_patterns(), input_spec.pattern);
  return targeted != nullptr ? *targeted : get_named(patterns(), input_spec.pattern, "pattern");
}

double draw_index(const IndexRange& range, const Pattern& pattern, Random& random,
                  const Position& position) {
  const bool other = range.limit == 0 || random.uniform() < range.other_share;
  if (other) return static_cast<double>(range.other);
  const bool at_end = range.end_share > 0 && random.uniform() < range.end_share;
  const int64_t index = at_end ? random.below(2) * (range.limit - 1)
                        : pattern.draw_index != nullptr
                            ? pattern.draw_index(random, position, range.limit)
                            : random.below(range.limit);
  return static_cast<double>(range.first + index);
}

/// A batch may have 70,000 items, and allocating each would take longer than filling it.
Value allocate_at_once(const Operand& operand) {
  if (!operand.is_ragged()) return allocate_as_list(operand, default_allocator());
  return cut_into_items(Tensor::empty({operand.elements()}, operand.dtype), operand,
                        default_allocator());
}

/// Sets each element of a contiguous tensor, in order, to `next(its index)`.
template <class Next>
void fill(const Tensor& tensor, Next next) {
  constexpr int64_t kChunk = 1024;
  double values[kChunk];
  const int64_t count = tensor.elements();
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t size = std::min(kChunk, count - done);
    for (int64_t i = 0; i < size; ++i) values[i] = next(done + i);
    write_elements(values, size, tensor.dtype(), tensor.data() + done * size_of(tensor.dtype()), 1);
  }
}

template <class Draw>
void fill_by_position(const Tensor& tensor, int64_t item, const Site& site, const Draw& draw) {
  const int64_t count = tensor.elements();
  // Counted up, since dividing the index would take longer than the rest of a draw.
  Dims places = site.shape;
  for (int dim = 0; dim < places.rank(); ++dim) places[dim] = 0;
  Position position{item, 0, count, &site, &places};
  fill(tensor, [&](int64_t index) {
    position.index = index;
    const double value = draw(position);
    for (int dim = places.rank() - 1; dim >= 0 && ++places[dim] == site.shape[dim]; --dim)
      places[dim] = 0;
    return value;
  });
}

}  // namespace

Problem problem_of(const InputSpec& input_spec, const Op& op, const Reference& reference) {
  std::vector<Operand> inputs;
  for (const InputPlan& plan : plans_of(input_spec, reference)) {
    inputs.push_back(operand_of(plan, input_spec));
  }
  Params params = input_spec.params;
  const Variant& variant = variant_of(input_spec, reference);
  for (const SizeAxis& axis : variant.sizes.axes) {
    const auto given = input_spec.size_axes.find(axis.name);
    if (axis.sets_parameter && op.defaults.contains(axis.name) &&
        given != input_spec.size_axes.end())
      params.try_emplace(axis.name, static_cast<double>(given->second));
  }
  params.merge(Params(variant.params));
  // A size of a plug-in's op that no input has is a parameter.
  for (const auto& [name, size] : input_spec.size_axes) {
    if (!op.plugin.empty() && op.defaults.contains(name) &&
        reference.variants.front().sizes.has_axis(name))
      params[name] = static_cast<double>(size);
  }
  if (input_spec.pass != Pass::forward) {
    Operand grad_y = make_problem(op, inputs, params).outputs.front();
    grad_y.name = "grad_y";
    inputs.push_back(std::move(grad_y));
  }
  Problem problem = make_problem(op, std::move(inputs), params, input_spec.pass);
  problem.device = input_spec.device;
  return problem;
}

Values make_inputs(const InputSpec& input_spec, const Problem& problem,
                   const Reference& reference) {
  const std::vector<InputPlan> plans = plans_of(input_spec, reference);
  const Pattern& chosen = pattern_of(input_spec);
  const auto first_values =
      std::ranges::find_if(plans, [](const InputPlan& plan) { return !plan.index_range; });
  Values inputs;
  for (const Operand& operand : problem.inputs) {
    if (operand.indices) {
      inputs.push_back({operand.name, Tensor::index(*operand.indices)});
      continue;
    }
    const InputPlan* found = find_named(plans, operand.name);
    const InputPlan plan = found != nullptr ? *found : InputPlan{};
    const bool patterned = found == nullptr
                               ? chosen.suits_gradients
                               : operand.is_ragged() || plan.fill || found == &*first_values;
    const Pattern& pattern = patterned ? chosen : patterns().front();
    Random random(input_spec.seed, operand.name);
    const auto draw = [&](const Position& position) {
      if (plan.index_range) return draw_index(*plan.index_range, pattern, random, position);
      const double value = plan.scale * pattern.draw(random, position);
      return operand.dtype == DType::u8 ? as_byte(value)
             : plan.not_negative        ? std::abs(value)
                                        : value;
    };
    const Value& value = inputs.emplace_back(allocate_at_once(operand));
    const int64_t items = plan.fill ? problem.batch() : value.tensor_count();
    // Most elements are ordinary, as all weights are, and those need no position.
    const bool is_plain =
        &pattern == &patterns().front() && is_float(operand.dtype) && !plan.not_negative;
    const auto draw_item = [&](const Tensor& tensor, int64_t item) {
      if (is_plain)
        return fill(tensor, [&](int64_t /*index*/) { return plan.scale * ordinary_value(random); });
      fill_by_position(tensor, item, {tensor.shape(), items, std::ssize(inputs) - 1}, draw);
    };
    if (plan.fill) {
      plan.fill(value, {input_spec.seed, draw_item});
      continue;
    }
    for (int64_t item = 0; item < items; ++item) draw_item(value.tensor(item), item);
  }
  return inputs;
}

}  // namespace jagbench
