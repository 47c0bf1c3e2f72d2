#pragma once

#include "harness/model/text/json_fwd.h"
#include "suites/cases/input_spec.h"

// A supervisor and a worker exchange one line of JSON each way, the worker only ever answering.
// A request is {"do": verb, ...}; the verbs are in serve.cpp. A worker that cannot do what was
// asked answers {"error": text, "out_of_memory": bool}, perhaps with "unsupported": true, and must
// then be replaced.
namespace jagbench {

/// Raised with any change that an older peer would misread. A gate refuses a base of another
/// version.
inline constexpr int kProtocolVersion = 1;
/// The worker's end of the socket. Standard output stays free for whatever a backend prints.
inline constexpr int kWorkerSocket = 3;
/// The command that makes a jagbench a worker. Any Python plug-ins follow it.
inline constexpr const char* kWorkerCommand = "--worker";

Json input_spec_to_json(const InputSpec& input_spec);
InputSpec input_spec_from_json(const Json& json);

}  // namespace jagbench
