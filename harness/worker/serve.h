#pragma once

#include "harness/model/catalog.h"

namespace jagbench {

/// Makes this process a worker: answers its supervisor's requests until the supervisor has gone.
void serve(const Catalog& catalog);

/// Before serving. A gate gives its base the socket as standard input too, which every wrapper
/// hands on.
void take_socket_from_input();

}  // namespace jagbench
