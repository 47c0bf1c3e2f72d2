#pragma once

#include <functional>

#include "harness/supervisor/run/requests.h"

// Whether a backend has earned the time that was measured. docs/measuring.md has the method.
namespace jagbench {

/// Puts a request about one backend to its worker. Throws WorkerFailure.
using AskBackend = std::function<Json(Json request)>;

/// How far an audit goes.
enum class Scrutiny : uint8_t {
  /// For our own strategies and peers, which the conformance tests cover.
  light,
  /// For a user's backend, when the caller is short of time.
  brief,
  full,
};

/// After timing: checks many more calls, and then whether the backend is faster on inputs that it
/// has seen. Gives false, having ended the cell, if it fails either.
bool passes_audit(const AskBackend& ask, Scrutiny scrutiny, Cell& cell);

}  // namespace jagbench
