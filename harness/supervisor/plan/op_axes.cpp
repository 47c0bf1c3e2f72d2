#include "harness/supervisor/plan/op_axes.h"

#include <utility>

#include "impl/core/error.h"
#include "impl/ops/params.h"
#include "impl/ops/shape_rules.h"
#include "impl/plugins/op_options.h"

namespace jagbench {
namespace {

constexpr int64_t kTableRows = 100'000;

/// Gives the op its parameters. One that a size axis sets is also stored as that axis.
void fit_params(const Op& op, const std::map<std::string, int64_t>& given, Axes& axes) {
  std::erase_if(axes.params, [&](const auto& entry) { return !op.defaults.contains(entry.first); });
  Names linked;
  for (const Axis& axis : all_axes()) {
    if (axis.declared == nullptr || !axis.declared->sets_parameter ||
        !op.defaults.contains(axis.name))
      continue;
    linked.push_back(axis.name);
    if (!given.contains(axis.name)) continue;
    const Param value = static_cast<double>(given.at(axis.name));
    const Param& param = axes.params.try_emplace(axis.name, value).first->second;
    if (param == value) continue;
    const double* number = std::get_if<double>(&param);
    refuse("{} is {} as an axis but {} as a parameter", axis.name, given.at(axis.name),
           number != nullptr ? fmt::format("{}", *number) : "no number");
  }
  axes.params = resolve_params(op.defaults, axes.params);
  for (const std::string& name : linked) {
    if (const double* number = std::get_if<double>(&axes.params.at(name)))
      axes.size_axes[name] = require_whole(name, *number, 1, INT32_MAX);
  }
  axes.params = without_unused_options(op, std::move(axes.params));
}

/// Gives a plug-in's op its own axes. If no size is left to follow the dim, that becomes the real
/// number of elements in a row.
void fit_shape(const NamedSizes& given, const Variant& variant, Axes& axes) {
  if (variant.sizes.axes.empty()) return;
  NamedSizes& shape = axes.shape.emplace();
  for (const SizeAxis& axis : variant.sizes.axes) {
    shape[axis.name] =
        given.contains(axis.name) ? given.at(axis.name) : std::get<int64_t>(axis.fallback);
    axes.params.erase(axis.name);
    axes.size_axes.erase(axis.name);
  }
  if (follows_dim(variant)) return;
  const std::vector<InputPlan> plans = variant.inputs({.lengths = Lengths({1}), .axes = shape});
  axes.dim = plans.front().shape.product();
}

std::optional<int64_t> fallback_of(const SizeAxis& axis, const Axes& axes) {
  if (const auto* number = std::get_if<int64_t>(&axis.fallback)) return *number;
  if (const auto* times = std::get_if<TimesDim>(&axis.fallback)) return times->factor * axes.dim;
  if (const auto* other = std::get_if<std::string>(&axis.fallback))
    return axes.size_axes.at(*other);
  return std::nullopt;
}

}  // namespace

const Variant* variant_for(const Reference& reference, const SizeSource& source) {
  const auto found = std::ranges::find_if(reference.variants, [&](const Variant& variant) {
    return source.offers(*variant.sizes.item) || (variant.sizes.second_batch && source.has_pairs());
  });
  return found != reference.variants.end() ? &*found : nullptr;
}

Axes fitted_to_op(Axes axes, const Op& op, const Variant& variant) {
  const auto given = std::exchange(axes.size_axes, {});
  const NamedSizes shape = std::exchange(axes.shape, std::nullopt).value_or(NamedSizes());
  for (const auto& param : axes.params) {
    if (!op.plugin.empty() && op.defaults.contains(param.first) &&
        variant.sizes.has_axis(param.first))
      refuse("{0}: {1} is a size, and not a parameter; give --shape {1}=", op.name, param.first);
  }
  with_context(op.name, [&] { fit_params(op, given, axes); });
  if (!variant.sizes.second_batch) axes.kv_sizes.reset();
  if (!can_be_constant(op, axes.pass) || !axes.weights)
    axes.weights = op.has_weights ? std::optional(Weights::changing) : std::nullopt;
  if (!op.plugin.empty()) {
    fit_shape(shape, variant, axes);
    return axes;
  }
  axes.dim = variant.sizes.fixed_dim.value_or(axes.dim);
  for (const SizeAxis& axis : variant.sizes.axes) {
    // The op's parameter may have set it already.
    if (const auto value =
            given.contains(axis.name) ? given.at(axis.name) : fallback_of(axis, axes))
      axes.size_axes.try_emplace(axis.name, *value);
  }
  return axes;
}

bool follows_dim(const Variant& variant) {
  return variant.sizes.case_axes(1, {}).size() > variant.sizes.axes.size();
}

int64_t divisible_dim(const Axes& axes) {
  int64_t dim = axes.dim;
  for (const auto& [name, value] : axes.size_axes)
    dim *= get_named(all_axes(), name, "axis").declared->divides_dim ? value : 1;
  return dim;
}

void require_keys_for(const Axes& axes, const SizeSource& queries, const SizeSource& keys) {
  const std::string name = quote(axes.kv_sizes.value());
  if (queries.has_pairs()) {
    refuse("{}: {} gives each item its keys, so kv_sizes {} has no use", axes.op, quote(axes.sizes),
           name);
  }
  if (!keys.offers(ItemKind::lengths()))
    refuse("{}: kv_sizes takes lengths, but {} holds {}", axes.op, name, keys.holds().name);
  const int64_t items = queries.stored().count();
  const int64_t key_items = keys.stored().count();
  if (!axes.batch.items && !queries.is_generator() && !keys.is_generator() && items != key_items)
    refuse("{}: {} has {} items but {} has {}", axes.op, quote(axes.sizes), items, name, key_items);
}

InputSpec input_spec_of(const Axes& axes, const Variant& variant, Lengths lengths) {
  return {.op = axes.op,
          .variant = variant.name,
          .params = axes.params,
          .dtype = axes.dtype,
          .pass = axes.pass,
          .lengths = std::move(lengths),
          .dim = axes.dim,
          .seed = axes.seed,
          .size_axes = axes.shape.value_or(axes.size_axes),
          .table_rows = kTableRows,
          .device = axes.device};
}

}  // namespace jagbench
