#include "suites/cases/sized_cases.h"

#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"
#include "suites/cases/patterns.h"

namespace jagbench {

constexpr int64_t kSmallestLimit = 128;

bool SizedCases::is_main_variant() const { return &variant_ == &reference_.variants.front(); }

bool SizedCases::skips_built_ins(BuiltIn built_in) const {
  const bool main_dtype = base_.dtype == variant_.dtype_for(DType::f32);
  return built_in == BuiltIn::widely ? !is_main_variant() && !main_dtype
         : built_in == BuiltIn::once ? !is_main_variant() || !main_dtype
                                     : true;
}

bool SizedCases::depends_on(const Sizes& sizes) const {
  return !std::ranges::equal(variant_.inputs(sizes), variant_.inputs({.dim = 1}), {},
                             &InputPlan::shape, &InputPlan::shape);
}

bool SizedCases::has_weights() const {
  const std::vector<InputPlan> plans = variant_.inputs({.dim = 1});
  const auto first = std::ranges::find_if(plans, [](const auto& p) { return !p.index_range; });
  return std::any_of(std::next(first), plans.end(), [](const InputPlan& plan) {
    return !plan.ragged && !plan.fill && plan.shape.rank() > 1;
  });
}

GeneratedCase SizedCases::make(const Shape& shape) const {
  InputSpec input_spec = base_;
  // A table must be long enough to have a tail, and its rows must be its longest dim.
  if (shape.dim <= kAligned) input_spec.table_rows = past(256);
  return case_of(reference_, variant_, shape, input_spec);
}

double SizedCases::flops_of(const Problem& problem) const {
  double scores = 0;
  for (int64_t item = 0; reference_.softmax == Softmax::of_scores && item < problem.batch(); ++item)
    scores += product_of(problem.extent(item).rows, problem.extent(item).width);
  return std::max(work_of(problem).flops,
                  product_of(2, scores, problem.inputs.front().shape.product()));
}

bool SizedCases::is_within(const CostLimit& most, const InputSpec& input_spec,
                           double copies) const {
  try {
    const Problem problem = problem_of(input_spec, op_, reference_);
    double elements = 0;
    for (const auto* operands : {&problem.inputs, &problem.outputs}) {
      for (const Operand& operand : *operands) {
        elements +=
            static_cast<double>(operand.elements()) * (operand.role == Role::shared ? 1 : copies);
      }
    }
    // Products of wide rows run at several times the rate of thin ones.
    const double rate = input_spec.dim >= kAligned ? 4 : 1;
    return elements <= most.elements && flops_of(problem) * copies <= most.flops * rate;
  } catch (const InputError&) {
    // The variant's parameters rule out this size, as a set length does for padding.
    return false;
  }
}

void SizedCases::keep(GeneratedCase test, Judge judge, bool plugins_only) {
  if (std::ranges::count(cases_, test.name, &GeneratedCase::name) > 0) return;
  test.judge = judge;
  test.plugins_only = plugins_only;
  cases_.push_back(std::move(test));
}

void SizedCases::add_largest(const Limit& limit, const Make& make_at,
                             const std::function<bool(const CostLimit&, int64_t)>& affords) {
  const auto add = [&](const CostLimit& most, bool plugins_only) {
    for (int64_t power = limit.size; power >= kSmallestLimit; power /= 2) {
      const int64_t size = past(power) + (limit.aligned ? 0 : 1);
      if (affords(most, size)) return keep(make_at(size), Judge::one_call, plugins_only);
    }
  };
  if (!op_.plugin.empty()) return add(kDeclaredOpCost, true);
  if (!skips_built_ins(limit.built_in)) add(kBuiltInCost, false);
  add(kPluginCost, true);
}

void SizedCases::add_each(std::initializer_list<Limit> limits, const Make& make_at) {
  for (const Limit& limit : limits) {
    add_largest(limit, make_at, [&](const CostLimit& most, int64_t size) {
      return is_within(most, make_at(size).input_spec, 1);
    });
  }
}

}  // namespace jagbench
