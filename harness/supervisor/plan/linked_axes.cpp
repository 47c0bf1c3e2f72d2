#include "harness/supervisor/plan/linked_axes.h"

#include "harness/model/text/json.h"
#include "harness/supervisor/plan/overrides.h"

namespace jagbench {
namespace {

/// Each is stored in run.json.
constexpr size_t kMostTiedGrids = 10'000;

/// One list of axes, or a list of such lists.
std::vector<Json> ties_in(const Json& level) {
  if (!level.contains("tie")) return {};
  const Json& given = list_of(level["tie"]);
  if (!given.empty() && given.front().is_array()) return {given.begin(), given.end()};
  return std::vector<Json>(1, given);
}

/// By axis, its values: as many for each.
Json tied_values(const Json& tie, const Json& top, const Json& grid, std::set<std::string>& tied) {
  if (list_of(tie).size() < 2) refuse("{} does not name two axes", dump(tie));
  Json values = Json::object();
  for (const Json& entry : tie) {
    const std::string& axis = string_of(entry);
    choice_index("axis", axis, swept_axis_names());
    if (!tied.insert(axis).second) refuse("{} is tied twice", axis);
    values[axis] = grid.value(axis, top.value(axis, Json()));
    if (!values[axis].is_array() || values[axis].empty()) refuse("{} has no list of values", axis);
    if (values[axis].size() != values.front().size()) {
      refuse("{} has {} values, but {} has {}", string_of(tie.front()), values.front().size(), axis,
             values[axis].size());
    }
  }
  return values;
}

}  // namespace

std::vector<Json> untied(const Json& top, const Json& grid, std::set<std::string>& tied) {
  std::vector<Json> grids(1, grid);
  grids.front().erase("tie");
  for (const Json* level : {&top, &grid}) {
    for (const Json& tie : ties_in(*level)) {
      const Json values = tied_values(tie, top, grid, tied);
      const size_t steps = values.front().size();
      if (grids.size() * steps > kMostTiedGrids)
        refuse("the ties have over {} steps between them", kMostTiedGrids);
      std::vector<Json> stepped;
      for (Json& earlier : grids) {
        for (const auto& axis : values.items()) earlier.erase(axis.key());
        for (size_t step = 0; step < steps; ++step) {
          Json& one = stepped.emplace_back(earlier);
          for (const auto& axis : values.items()) one[axis.key()] = axis.value()[step];
        }
      }
      grids = std::move(stepped);
    }
  }
  return grids;
}

}  // namespace jagbench
