#pragma once

#include <optional>
#include <string>
#include <vector>

#include "impl/ops/op.h"

// An op's options are seen only by those who ask for them. Every other cell keeps its id when an op
// gains one, and every other plug-in keeps its calls.
namespace jagbench {

/// The parameters as a cell or a case file holds them: without any option that has its default.
Params without_unused_options(const Op& op, Params params);

/// The parameters as a plug-in gets them, if it has `declared` those options.
Params without_undeclared_options(const Problem& problem, const std::vector<std::string>& declared);

/// An option that the problem uses, and that such a plug-in would ignore.
std::optional<std::string> undeclared_option(const Problem& problem,
                                             const std::vector<std::string>& declared);

/// Refuses a name that is no op's option, since the one that was meant would go unchecked.
void require_known_options(const std::string& backend, const std::vector<std::string>& declared);

}  // namespace jagbench
