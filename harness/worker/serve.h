#pragma once

#include "harness/catalog.h"

namespace jagbench {

/// Makes this process a worker: answers its supervisor's requests until the supervisor has gone.
void serve(const Catalog& catalog);

}  // namespace jagbench
