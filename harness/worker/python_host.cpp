// The exports of the module that makes a Python interpreter a worker. It uses nothing of Python's
// own API, and is loaded through ctypes, so one build serves every interpreter.
#include "harness/worker/plugins/interpreter.h"
#include "harness/worker/plugins/loading.h"
#include "harness/worker/serve.h"

using jagbench::interpreter::Callbacks;

extern "C" {

__attribute__((visibility("default"))) void jagbench_reply(void* reply, const char* json) {
  *static_cast<std::string*>(reply) = json;
}

__attribute__((visibility("default"))) void jagbench_serve(decltype(Callbacks::ask) ask,
                                                           decltype(Callbacks::run) run) {
  jagbench::interpreter::connect({ask, run});
  jagbench::provide_gpu(jagbench::framework_gpu());
  jagbench::serve({});
}
}
