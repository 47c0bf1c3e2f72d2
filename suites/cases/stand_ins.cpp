#include "suites/cases/stand_ins.h"

#include "impl/core/named.h"
#include "suites/cases/real_sizes.h"
#include "suites/cases/shape.h"

namespace jagbench {
namespace {

/// A flag, a word or an option may choose another kernel. A number, such as a scale, is its input.
bool chooses_same_kernel(const Op& op, const Variant& a, const Variant& b) {
  return std::ranges::all_of(op.defaults, [&](const auto& entry) {
    const auto value_in = [&](const Variant& variant) {
      const auto set = variant.params.find(entry.first);
      return set != variant.params.end() ? set->second : entry.second;
    };
    const bool is_number = std::holds_alternative<std::monostate>(entry.second) ||
                           std::holds_alternative<double>(entry.second) ||
                           std::holds_alternative<std::vector<double>>(entry.second);
    if (!is_number) return value_in(a) == value_in(b);
    return find_named(op.options, entry.first) == nullptr ||
           (value_in(a) == entry.second) == (value_in(b) == entry.second);
  });
}

/// Whether `earlier` has each input that `later` has, in the same form. It may add a bias.
bool has_inputs_of(const Variant& earlier, const Variant& later) {
  const auto form = [](const InputPlan& plan) {
    return std::tuple(plan.ragged, plan.second_lengths.has_value(), plan.shape.rank());
  };
  const std::vector<InputPlan> plans = earlier.inputs({.dim = 1});
  return std::ranges::all_of(later.inputs({.dim = 1}), [&](const InputPlan& plan) {
    const InputPlan* same = find_named(plans, plan.name);
    return same != nullptr && form(*same) == form(plan);
  });
}

bool tests_only_the_launch(const GeneratedCase& test) {
  const InputSpec& input_spec = test.input_spec;
  // Gradients have races of their own in each variant, as where heads add to the keys they share.
  if (test.judge == Judge::many_calls) return input_spec.pass == Pass::forward;
  return test.judge == Judge::one_call &&
         std::max(input_spec.lengths.size(), input_spec.lengths.longest()) > kLaunchLimit;
}

}  // namespace

std::vector<std::string> stand_ins_for(const GeneratedCase& test, const Op& op,
                                       const Reference& reference) {
  std::vector<std::string> names;
  if (!test.fallback_for.empty()) names.push_back(test.fallback_for);
  // What the parameters of a plug-in's op choose is unknown.
  if (!op.plugin.empty() || !tests_only_the_launch(test)) return names;
  const Variant& own = get_named(reference.variants, test.input_spec.variant, "variant");
  const auto renamed = [&](const std::string& name, const Variant& variant) {
    return name.substr(0, name.size() - name_ending_of(own).size()) + name_ending_of(variant);
  };
  for (const Variant& earlier : reference.variants) {
    if (&earlier == &own) break;
    if (!chooses_same_kernel(op, earlier, own) || !has_inputs_of(earlier, own)) continue;
    names.push_back(renamed(test.name, earlier));
    if (!test.fallback_for.empty()) names.push_back(renamed(test.fallback_for, earlier));
  }
  return names;
}

}  // namespace jagbench
