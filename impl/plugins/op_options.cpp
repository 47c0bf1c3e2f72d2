#include "impl/plugins/op_options.h"

#include <algorithm>

#include "impl/core/error.h"
#include "impl/core/named.h"

namespace jagbench {

Params without_unused_options(const Op& op, Params params) {
  std::erase_if(params, [&](const auto& param) {
    return find_named(op.options, param.first) != nullptr &&
           param.second == op.defaults.at(param.first);
  });
  return params;
}

Params without_undeclared_options(const Problem& problem,
                                  const std::vector<std::string>& declared) {
  Params params = problem.params;
  for (const OpOption& option : problem.op->options) {
    if (std::ranges::count(declared, option.name) == 0) params.erase(option.name);
  }
  return params;
}

std::optional<std::string> undeclared_option(const Problem& problem,
                                             const std::vector<std::string>& declared) {
  for (const std::string& name : problem.options_used()) {
    if (std::ranges::count(declared, name) == 0) return name;
  }
  return std::nullopt;
}

void require_known_options(const std::string& backend, const std::vector<std::string>& declared) {
  std::vector<std::string> known;
  for (const Op& op : op_definitions()) {
    for (const OpOption& option : op.options) known.push_back(option.name);
  }
  with_context("the backend " + quote(backend), [&] {
    for (const std::string& name : declared) choice_index("op option", name, known);
  });
}

}  // namespace jagbench
