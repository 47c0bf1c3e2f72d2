#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/model/cell.h"
#include "harness/supervisor/plan/plan.h"

// What a run's folder stores. docs/results.md describes every key; keys are never renamed.
namespace jagbench {

/// The header's "plugins". Refuses a peer that cannot run here.
Json plugins_of(const Catalog& catalog, const Plan& plan);
/// The contents of run.json. Refuses if the plan needs a GPU and there is none.
Json run_header(const Catalog& catalog, const Spec& spec, const Plan& plan,
                const std::vector<std::string>& command);

/// The keys that define a cell.
const std::vector<std::string>& record_axes();
/// Those keys alone, null where the record has none.
Json axes_of_record(const Json& record);

/// What is known of a cell before it runs. `problem` is empty if no batch could be made.
Json cell_definition(const PlannedProblem& planned, const std::optional<Problem>& problem,
                     const std::string& backend);
/// A line of results.jsonl.
Json cell_record(const PlannedProblem& planned, const std::optional<Problem>& problem,
                 const Cell& cell);

}  // namespace jagbench
