#pragma once

#include <functional>
#include <string>

#include "harness/model/catalog.h"

namespace jagbench {

/// Gives the reply to each line of one supervisor's connection. An error becomes a refusal.
using Responder = std::function<std::string(const std::string& request)>;

/// Making one changes nothing about the process.
Responder make_responder(const Catalog& catalog);

/// Makes this process a worker: answers its supervisor's requests until the supervisor has gone.
void serve(const Catalog& catalog);

/// Before serving. A gate gives its base the socket as standard input too, which every wrapper
/// hands on.
void take_socket_from_input();

}  // namespace jagbench
