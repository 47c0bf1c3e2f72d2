#pragma once

#include <string>
#include <vector>

#include "harness/model/text/json.h"

namespace jagbench {

/// A spec's "exclude": rules that each name some axes, with a list of values for each.
class Exclusions {
 public:
  explicit Exclusions(const Json& spec)
      : rules_(spec.value("exclude", Json::array())), matched_(rules_.size()) {}

  /// Whether the cell has one of the values on every axis of some rule. `axes` are its problem's.
  bool cover(const Json& axes, const std::string& backend);
  /// One for each rule that has covered nothing.
  std::vector<std::string> notes() const;

 private:
  Json rules_;
  std::vector<bool> matched_;
};

}  // namespace jagbench
