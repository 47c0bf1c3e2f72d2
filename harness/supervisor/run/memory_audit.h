#pragma once

#include "harness/supervisor/run/requests.h"

namespace jagbench {

/// Runs a user's backend on the cpu in a fresh worker, and gives its cell the resident memory that
/// it took. Ends the cell, and gives false, if it fails, leaks or passes --max-memory. `command` is
/// as in WorkerOptions.
bool passes_memory_audit(const Catalog& catalog, const ProblemSetup& setup, const Limits& limits,
                         const std::string& command, Cell& cell);

}  // namespace jagbench
