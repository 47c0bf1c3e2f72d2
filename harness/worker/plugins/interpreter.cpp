#include "harness/worker/plugins/interpreter.h"

#include "impl/backends/backend.h"
#include "impl/core/error.h"

namespace jagbench::interpreter {
namespace {

Callbacks connected{};

Json answer_in(const std::string& reply) {
  Json answer = Json::parse(reply);
  if (!answer.is_object() || !answer.contains("raised")) return answer;
  const std::string& kind = string_of(answer["raised"]);
  const std::string& text = string_of(answer.at("text"));
  if (kind == "unsupported") throw Unsupported(text);
  if (kind == "malformed") throw MalformedOutput(text);
  if (kind == "input") throw InputError(text);
  if (kind == "memory") throw std::bad_alloc();
  throw std::runtime_error(text);
}

}  // namespace

void connect(Callbacks callbacks) { connected = callbacks; }

bool is_connected() { return connected.ask != nullptr; }

Json ask(const Json& request) {
  if (!is_connected()) throw std::logic_error("no interpreter hosts this worker");
  std::string reply;
  connected.ask(dump(request).c_str(), &reply);
  return answer_in(reply);
}

void run(int64_t execution) {
  std::string reply;
  connected.run(execution, &reply);
  if (!reply.empty()) answer_in(reply);
}

void tell(const char* verb, int64_t instance) noexcept {
  try {
    ask({{"do", verb}, {"instance", instance}});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // At worst something is not freed.
  }
}

}  // namespace jagbench::interpreter
