#include "harness/supervisor/plan/op_axes.h"

#include "harness/model/text/json.h"
#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench {
namespace {

constexpr int64_t kDefaultHeads = 4;
constexpr int64_t kChannels = 3;
constexpr int64_t kTableRows = 100'000;

/// The op's defaults, overridden by those of `given` that it takes, and by the axis of heads.
Params params_for(const Op& op, const Json& point, const Json& given) {
  Params params = params_from_json(given);
  if (point.contains("heads") && op.defaults.contains("heads")) {
    const Param heads = point["heads"].get<double>();
    if (params.try_emplace("heads", heads).first->second != heads)
      refuse("heads is {} as an axis but {} as a parameter", dump(point["heads"]),
             dump(given["heads"]));
  }
  std::erase_if(params, [&](const auto& entry) { return !op.defaults.contains(entry.first); });
  return resolve_params(op.defaults, params);
}

}  // namespace

const Variant* variant_for(const Reference& reference, const SizeSource& source) {
  const auto found = std::ranges::find_if(reference.variants, [&](const Variant& variant) {
    return source.is_generator() || source.holds_images() == (variant.takes == Takes::images);
  });
  return found != reference.variants.end() ? &*found : nullptr;
}

Json op_axes(const Op& op, const Variant& variant, const Json& point, const Json& given_params) {
  Json axes = point;
  for (const char* axis : {"heads", "kv_heads", "kv_sizes"}) axes[axis] = nullptr;
  with_context(op.name, [&] {
    const Params params = params_for(op, point, given_params);
    axes["params"] = params_to_json(params);
    if (params.contains("heads"))
      axes["heads"] = require_whole("heads", std::get<double>(params.at("heads")), 1, INT32_MAX);
  });
  switch (variant.takes) {
    case Takes::rows: break;
    case Takes::elements: axes["dim"] = 1; break;
    case Takes::images: axes["dim"] = kChannels; break;
    case Takes::heads:
      axes["heads"] = point.value("heads", kDefaultHeads);
      axes["kv_heads"] = point.value("kv_heads", axes["heads"].get<int64_t>());
      [[fallthrough]];
    case Takes::two_lengths: axes["kv_sizes"] = point.value("kv_sizes", Json());
  }
  return axes;
}

void require_keys_for(const Op& op, const Json& point, const SizeSource& queries,
                      const SizeSource& keys) {
  const std::string name = quote(string_of(point["kv_sizes"]));
  if (keys.holds_images())
    refuse("{}: kv_sizes takes lengths, but {} holds image sizes", op.name, name);
  const int64_t items = queries.stored().lengths.size();
  const int64_t key_items = keys.stored().lengths.size();
  if (point["batch"] == "all" && !queries.is_generator() && !keys.is_generator() &&
      items != key_items) {
    refuse("{}: {} has {} items but {} has {}", op.name, quote(string_of(point["sizes"])), items,
           name, key_items);
  }
}

InputSpec input_spec_of(const Json& axes, const Variant& variant, Lengths lengths) {
  const auto heads = [&](const char* axis) {
    return axes[axis].is_null() ? 1 : axes[axis].get<int64_t>();
  };
  return {.op = axes["op"],
          .variant = variant.name,
          .params = params_from_json(axes["params"]),
          .dtype = parse_dtype(string_of(axes["dtype"])),
          .pass = parse_pass(string_of(axes["pass"])),
          .lengths = std::move(lengths),
          .dim = axes["dim"],
          .seed = axes["seed"],
          .heads = heads("heads"),
          .kv_heads = heads("kv_heads"),
          .table_rows = kTableRows,
          .device = parse_device(string_of(axes["device"]))};
}

}  // namespace jagbench
