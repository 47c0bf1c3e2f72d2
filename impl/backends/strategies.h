#pragma once

#include "impl/backends/backend.h"

// The built-in backends, a file each. `builtin_backends` lists them.
namespace jagbench::strategies {

Backend padded();
Backend bucketed();
Backend loop();
Backend foreach ();
Backend jagged();

}  // namespace jagbench::strategies
