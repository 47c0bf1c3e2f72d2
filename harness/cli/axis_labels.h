#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/model/result.h"

namespace jagbench {

/// As a table shows it, with a dash for null.
std::string plain(const Json& value);

/// The fill reached, or the one asked for in vain.
std::string fill_text(const Result& cell);

/// Tells cells apart by no more than they differ in.
class AxisLabels {
 public:
  void add(const Axes& cell);

  /// Null where the axis does not apply. Of the parameters, it has as text only those that vary
  /// within the cell's op.
  Json value(const Axes& cell, const Axis& axis) const;

  /// The axes that tell the cells apart, but for the backend and those that are `shown` anyway.
  std::vector<const Axis*> varying(const std::vector<Member<Axes>>& shown) const;

  /// The same for a table whose first columns are the op, the sizes and the fill.
  std::vector<const Axis*> further() const {
    return varying({&Axes::op, &Axes::sizes, &Axes::target_fill});
  }

 private:
  /// The first value that applied, by axis, and the first parameters, by op.
  std::map<const Axis*, Json> firsts_;
  std::map<std::string, Params> first_params_;
  std::set<const Axis*> varying_;
  /// An op and a parameter.
  std::set<std::pair<std::string, std::string>> varying_params_;
};

}  // namespace jagbench
