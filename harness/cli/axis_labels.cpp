#include "harness/cli/axis_labels.h"

#include "impl/core/named.h"
#include "impl/ops/op.h"

namespace jagbench {
namespace {

bool is_op_option(const std::string& op, const std::string& name) {
  const Op* found = find_named(builtin_ops(), op);
  return found != nullptr && find_named(found->options, name) != nullptr;
}

bool op_has_weights(const std::string& op) {
  const Op* found = find_named(builtin_ops(), op);
  return found != nullptr && found->has_weights;
}

}  // namespace

std::string plain(const Json& value) {
  if (value.is_null()) return "-";
  if (value.is_number_float()) return fmt::format("{:.2g}", value.get<double>());
  return value.is_string() ? string_of(value) : dump(value);
}

std::string fill_text(const Result& cell) {
  return plain(cell.fill ? cell.fill : cell.axes.target_fill);
}

void AxisLabels::add(const Axes& cell) {
  for (const Axis& axis : all_axes()) {
    const Json value = axis.member.get(cell);
    if (value.is_null() || &axis == &axis_of(&Axes::params)) continue;
    if (firsts_.try_emplace(&axis, value).first->second != value) varying_.insert(&axis);
  }
  // Without it, the keys are the queries', so it is worth saying even if it is always the same.
  if (cell.kv_sizes) varying_.insert(&axis_of(&Axes::kv_sizes));
  // Nor does the dim say what these sizes are.
  if (cell.shape) varying_.insert(&axis_of(&Axes::shape));
  // Constant weights spare a call too much work to go unsaid.
  if (cell.weights) varying_.insert(&axis_of(&Axes::weights));
  Params& first = first_params_.try_emplace(cell.op, cell.params).first->second;
  for (const auto& [name, param] : cell.params) {
    // An option is only in the cells that use it, and changes their work too much to go unsaid.
    if (first[name] == param && !is_op_option(cell.op, name)) continue;
    varying_params_.emplace(cell.op, name);
    varying_.insert(&axis_of(&Axes::params));
  }
}

Json AxisLabels::value(const Axes& cell, const Axis& axis) const {
  if (&axis == &axis_of(&Axes::weights) && op_has_weights(cell.op))
    return name_of(cell.weights.value_or(Weights::changing));
  Json value = axis.member.get(cell);
  if (!value.is_object()) return value;
  std::string text;
  for (const auto& param : value.items()) {
    if (&axis != &axis_of(&Axes::shape) && !varying_params_.contains({cell.op, param.key()}))
      continue;
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", param.key(), dump(param.value()));
    // A parameter is stored as a float, even if it counts something.
    if (text.ends_with(".0")) text.resize(text.size() - 2);
  }
  return text.empty() ? Json() : Json(text);
}

std::vector<const Axis*> AxisLabels::varying(const std::vector<Member<Axes>>& shown) const {
  std::set<const Axis*> axes = varying_;
  axes.erase(&axis_of(&Axes::backend));
  axes.erase(&axis_of(&Axes::sizes_kind));
  for (const Member<Axes>& member : shown) axes.erase(&axis_of(member));
  return {axes.begin(), axes.end()};
}

}  // namespace jagbench
