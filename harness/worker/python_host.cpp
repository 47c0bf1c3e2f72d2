// The exports of the module that makes a Python interpreter a worker. It uses nothing of Python's
// own API, and is loaded through ctypes, so one build serves every interpreter.
#include <cstdlib>
#include <cstring>
#include <string>

#include "harness/worker/plugins/interpreter.h"
#include "harness/worker/plugins/loading.h"
#include "harness/worker/serve.h"

using jagbench::interpreter::Callbacks;

namespace {

struct Connection {
  jagbench::Responder respond = jagbench::make_responder({});
  std::string reply{};
};

}  // namespace

extern "C" {

/// This module's calloc, which is also what a compiler makes of a zeroed array. Under
/// assert_conforms an oracle runs on one thread while another turns malloc's poison on and off.
/// glibc's calloc returns that poison in place of zeros if it goes off during the call.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's name.
void* __wrap_calloc(size_t count, size_t size) {
  void* block = reallocarray(nullptr, count, size);
  // A memset would be turned into calloc again.
  if (block != nullptr) explicit_bzero(block, count * size);
  return block;
}

__attribute__((visibility("default"))) void jagbench_reply(void* reply, const char* json) {
  *static_cast<std::string*>(reply) = json;
}

__attribute__((visibility("default"))) void jagbench_connect(decltype(Callbacks::ask) ask,
                                                             decltype(Callbacks::run) run) {
  jagbench::interpreter::connect({ask, run});
  jagbench::provide_gpu(jagbench::framework_gpu());
}

/// Takes the process over, until the supervisor has gone.
__attribute__((visibility("default"))) void jagbench_serve() { jagbench::serve({}); }

// The rest are for an interpreter that keeps its process, and reads the sockets itself.

__attribute__((visibility("default"))) void* jagbench_open() { return new Connection; }

/// The reply lasts until the connection's next request.
__attribute__((visibility("default"))) const char* jagbench_respond(void* opened,
                                                                    const char* request) {
  auto& connection = *static_cast<Connection*>(opened);
  connection.reply = connection.respond(request);
  return connection.reply.c_str();
}

__attribute__((visibility("default"))) void jagbench_close(void* opened) {
  delete static_cast<Connection*>(opened);
}
}
