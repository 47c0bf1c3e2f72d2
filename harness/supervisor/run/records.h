#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/model/cell.h"
#include "harness/model/run_header.h"
#include "harness/supervisor/plan/plan.h"

// What a run's folder stores. docs/results.md describes every key; keys are never renamed.
namespace jagbench {

/// The header's "plugins". Refuses a peer that cannot run here.
std::vector<PluginRecord> plugins_of(const Catalog& catalog, const Plan& plan);
/// The contents of run.json. Refuses if the plan needs a GPU and there is none.
RunHeader run_header(const Catalog& catalog, const Spec& spec, const Plan& plan,
                     const std::vector<std::string>& command);
/// The part of that which needs no plan: when, where, and by which build.
RunHeader bare_header(const std::vector<std::string>& command, uint64_t seed);

/// What is known of a cell before it runs. `problem` is empty if no batch could be made.
Result unmeasured_result(const PlannedProblem& planned, const std::optional<Problem>& problem,
                         const Backend& backend);

/// Of cells that have all ended.
std::vector<Result> results_of(const Catalog& catalog, const PlannedProblem& planned,
                               const std::optional<Problem>& problem,
                               const std::vector<Cell>& cells);

}  // namespace jagbench
