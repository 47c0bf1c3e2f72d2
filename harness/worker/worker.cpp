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
#include "harness/worker/python.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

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

Worker::Worker(const Host& host, const WorkerOptions& options) {
  spawn(host, options);
  const Json version = ask({{"do", "hello"}}, kWorkerStartSeconds).at("protocol");
  if (version != kProtocolVersion) {
    stop();
    refuse("the worker speaks protocol {}, not {}", dump(version), kProtocolVersion);
  }
  declared_ = std::make_unique<Json>(Json::array());
  for (const Plugin& plugin : host) {
    declared_->push_back(
        ask({{"do", "load plugin"}, {"file", plugin.file}, {"digest", plugin.digest}},
            kWorkerStartSeconds));
  }
}

Worker::~Worker() { stop(); }

void Worker::spawn(const Host& host, const WorkerOptions& options) {
  const bool in_python = std::ranges::any_of(host, &Plugin::is_python);
  std::vector<std::string> arguments = in_python
                                           ? python_worker_command(host)
                                           : std::vector<std::string>{"jagbench", kWorkerCommand};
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
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (options.pausable) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::vector<std::string> variables = environment_with(options.environment);
  // Through /proc this is the same build even if the file has been replaced since.
  const int error =
      posix_spawnp(&pid_, in_python ? arguments[0].c_str() : "/proc/self/exe", &actions,
                   &attributes, c_strings(arguments).data(), c_strings(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error == 0) return;
  if (!in_python) throw std::system_error(error, std::generic_category(), "cannot start a worker");
  throw WorkerFailure(
      WorkerFailure::Kind::crashed,
      fmt::format("cannot run {}: {}; JAGBENCH_PYTHON can name Python 3.10 or newer",
                  quote(arguments[0]), std::strerror(error)));
}

void Worker::pause() const {
  if (pid_ <= 0 || kill(pid_, SIGSTOP) != 0) return;
  // If it has died, its status is left for `stop`.
  siginfo_t change{};
  while (waitid(P_PID, static_cast<id_t>(pid_), &change, WSTOPPED | WEXITED | WNOWAIT) < 0 &&
         errno == EINTR) {
  }
}

void Worker::resume() const {
  if (pid_ > 0) kill(pid_, SIGCONT);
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
  if (reply.value("unsupported", false)) throw WorkerFailure(Kind::unsupported, reply.at("error"));
  throw WorkerFailure(reply.at("out_of_memory") == true ? Kind::out_of_memory : Kind::crashed,
                      reply.at("error"));
}

}  // namespace jagbench
