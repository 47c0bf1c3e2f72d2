#include "harness/supervisor/plan/exclusions.h"

#include "impl/core/error.h"

namespace jagbench {
namespace {

bool rule_covers(const Json& rule, const Json& axes, const std::string& backend) {
  for (const auto& [axis, values] : rule.items()) {
    const bool is_target = axis == "fill" || axis == "rows";
    const Json own =
        axis == "backend" ? Json(backend) : axes.at(is_target ? "target_" + axis : axis);
    if (std::find(values.begin(), values.end(), own) == values.end()) return false;
  }
  return true;
}

}  // namespace

bool Exclusions::cover(const Json& axes, const std::string& backend) {
  bool covered = false;
  for (size_t rule = 0; rule < rules_.size(); ++rule) {
    if (rule_covers(rules_[rule], axes, backend)) matched_[rule] = covered = true;
  }
  return covered;
}

std::vector<std::string> Exclusions::notes() const {
  std::vector<std::string> notes;
  for (size_t rule = 0; rule < rules_.size(); ++rule) {
    if (!matched_[rule]) notes.push_back(fmt::format("exclusion {} matches no cell", rule + 1));
  }
  return notes;
}

}  // namespace jagbench
