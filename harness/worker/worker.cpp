#include "harness/worker/worker.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

#include "harness/text/c_strings.h"
#include "harness/text/json.h"
#include "harness/worker/protocol.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr double kStartSeconds = 60;

std::vector<std::string> environment_with(const std::vector<std::string>& defaults) {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    // Google Benchmark takes flags from these, and they would change or suppress its runs.
    if (!std::string_view(*variable).starts_with("BENCHMARK_")) variables.emplace_back(*variable);
  }
  for (const std::string& variable : defaults) {
    const std::string name = variable.substr(0, variable.find('='));
    if (std::getenv(name.c_str()) == nullptr) variables.push_back(variable);
  }
  return variables;
}

std::string describe_end(int status) {
  if (WIFEXITED(status))
    return fmt::format("the worker exited with status {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return "the worker was killed, most likely for its memory";
  return fmt::format("the worker died of signal {} ({})", WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
}

}  // namespace

Worker::Worker(const std::vector<std::string>& environment) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  }
  channel_ = std::make_unique<Channel>(ends[0]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], kWorkerSocket);
  // Nothing that a backend prints may end up in the output of --json.
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  std::vector<std::string> arguments{"jagbench", kWorkerCommand};
  std::vector<std::string> variables = environment_with(environment);
  // Through /proc this is the same build even if the file has been replaced since.
  const int error = posix_spawn(&pid_, "/proc/self/exe", &actions, nullptr,
                                c_strings(arguments).data(), c_strings(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start a worker");

  const Json version = ask({{"do", "hello"}}, kStartSeconds).at("protocol");
  if (version != kProtocolVersion) {
    stop();
    refuse("the worker speaks protocol {}, not {}", dump(version), kProtocolVersion);
  }
}

int Worker::stop() {
  int status = 0;
  if (pid_ <= 0) return status;
  // A process that is already dying keeps its own status.
  kill(pid_, SIGKILL);
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  return status;
}

Json Worker::ask(const Json& request, double timeout_seconds) {
  using Clock = std::chrono::steady_clock;
  using Kind = WorkerFailure::Kind;
  const auto deadline = Clock::now() + std::chrono::ceil<Clock::duration>(
                                           std::chrono::duration<double>(timeout_seconds));
  const auto line = channel_->send(dump(request)) ? channel_->receive(deadline) : std::nullopt;
  if (!line) {
    const bool late = Clock::now() >= deadline;
    const int status = stop();
    if (late) throw WorkerFailure(Kind::timeout, fmt::format("no answer in {} s", timeout_seconds));
    throw WorkerFailure(Kind::crashed, describe_end(status));
  }
  Json reply = Json::parse(*line, nullptr, /*allow_exceptions=*/false);
  if (reply.is_object() && !reply.contains("error")) return reply;
  stop();
  if (!reply.is_object()) throw WorkerFailure(Kind::crashed, "the worker's answer was garbled");
  throw WorkerFailure(reply.at("out_of_memory") == true ? Kind::out_of_memory : Kind::crashed,
                      reply.at("error"));
}

}  // namespace jagbench
