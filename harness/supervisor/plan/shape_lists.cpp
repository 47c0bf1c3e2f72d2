#include "harness/supervisor/plan/shape_lists.h"

#include <fmt/ranges.h>
#include <set>

#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr size_t kMostShapes = 10'000;

void require_shape_axis(const Catalog& catalog, const std::string& name) {
  std::set<std::string> known;
  for (const Op& op : catalog.ops) {
    if (op.plugin.empty()) continue;
    for (const SizeAxis& axis : catalog.reference(op.name).variants.front().sizes.axes)
      known.insert(axis.name);
  }
  if (known.contains(name)) return;
  refuse("no op has the axis {}; {}", quote(name),
         known.empty()
             ? "a plug-in's op makes one by giving a size a default in `sizes`"
             : fmt::format("there is {}, and other sizes follow --dim", fmt::join(known, ", ")));
}

/// `lists` is an object that has a number, or a list of them, for each name.
std::vector<NamedSizes> shape_product(const Catalog& catalog, const Json& lists) {
  std::vector<NamedSizes> shapes(1);
  for (const auto& list : lists.items()) {
    require_shape_axis(catalog, list.key());
    std::vector<NamedSizes> values;
    for (const Json& value : list.value().is_array() ? list.value() : Json::array({list.value()})) {
      const std::string text = value.is_string() ? string_of(value) : dump(value);
      values.emplace_back()[list.key()] =
          with_context(list.key(), [&] { return parse_whole(text, 1, int64_t{1} << 30); });
    }
    if (values.empty()) refuse("{} has no value", list.key());
    shapes = overridden_shapes(shapes, values);
  }
  return shapes;
}

}  // namespace

std::vector<NamedSizes> parse_shapes(const Catalog& catalog, const Names& texts) {
  std::vector<NamedSizes> shapes;
  Json lists = Json::object();
  std::string name;
  for (const std::string& text : texts) {
    if (text.starts_with('{')) {
      std::ranges::move(shape_product(catalog, parse_json(text)), std::back_inserter(shapes));
      continue;
    }
    const size_t equals = text.find('=');
    if (equals != std::string::npos) name = text.substr(0, equals);
    if (name.empty()) refuse("{} names no size; write NAME=LIST, as in V=1000,32000", quote(text));
    lists[name].push_back(equals == std::string::npos ? text : text.substr(equals + 1));
  }
  if (!lists.empty()) std::ranges::move(shape_product(catalog, lists), std::back_inserter(shapes));
  return shapes;
}

std::vector<NamedSizes> overridden_shapes(const std::vector<NamedSizes>& earlier,
                                          const std::vector<NamedSizes>& later) {
  std::vector<NamedSizes> shapes;
  std::set<NamedSizes> seen;
  for (const NamedSizes& rest : earlier) {
    for (NamedSizes shape : later) {
      shape.insert(rest.begin(), rest.end());
      if (seen.insert(shape).second) shapes.push_back(std::move(shape));
      if (shapes.size() > kMostShapes) refuse("the sizes have over {} combinations", kMostShapes);
    }
  }
  return shapes;
}

}  // namespace jagbench
