#include "harness/supervisor/workers/worker.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

#include "harness/model/protocol.h"
#include "harness/model/resident.h"
#include "harness/model/text/json.h"
#include "harness/supervisor/workers/python.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

bool was_told_to_end(int status) {
  return WIFSIGNALED(status) &&
         std::ranges::count(std::array{SIGTERM, SIGKILL, SIGHUP, SIGINT}, WTERMSIG(status)) > 0;
}

std::string describe_end(int status) {
  if (WIFEXITED(status))
    return fmt::format("the worker exited with status {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return "the worker was killed, most likely for its memory";
  return fmt::format("the worker died of signal {} ({})", WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
}

}  // namespace

Worker::Worker(const PluginSet& host, const WorkerOptions& options) {
  spawn(host, options);
  const Json hello = ask({{"do", "hello"}}, options.start_seconds);
  const Json version = hello.value("protocol", Json());
  audits_ = hello.value("audits", false);
  process_->found_worker(channel_->sender());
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

void Worker::spawn(const PluginSet& host, const WorkerOptions& options) {
  const bool foreign = !options.command.empty();
  const bool in_python = std::ranges::any_of(host, &Plugin::is_python);
  std::vector<std::string> arguments{foreign ? options.command : "jagbench", kWorkerCommand};
  // Through /proc this is the same build even if the file has been replaced since.
  std::string program = foreign ? options.command : "/proc/self/exe";
  for (const Plugin& plugin : host) {
    if (plugin.is_python()) arguments.push_back(plugin.file);
  }
  if (in_python && !foreign) {
    arguments = python_worker_command({arguments.begin() + 2, arguments.end()});
    program = arguments[0];
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  }
  channel_ = std::make_unique<Channel>(ends[0]);
  if (foreign) channel_->watch_senders();
  try {
    process_.emplace(Process::Command{program, arguments, options.environment, ends[1],
                                      options.pausable || foreign, foreign});
  } catch (const std::system_error& error) {
    if (!in_python && !foreign) throw;
    const char* advice = !foreign ? "; JAGBENCH_PYTHON can name Python 3.10 or newer"
                         : program.find(' ') != std::string::npos
                             ? "; put a command that has arguments in a script"
                             : "";
    throw WorkerFailure(
        WorkerFailure::Kind::crashed,
        fmt::format("cannot run {}: {}{}", quote(program), error.code().message(), advice));
  }
}

int Worker::stop() {
  channel_->hang_up();
  return process_->end();
}

void Worker::limit_growth(int64_t bytes, std::string reason) {
  most_resident_bytes_ = resident_memory_of(process_->worker()).data + bytes;
  why_too_large_ = std::move(reason);
}

std::optional<std::string> Worker::receive(Channel::Deadline deadline) {
  // Longer than most turns, so that looking seldom disturbs one.
  constexpr std::chrono::milliseconds kInterval(25);
  while (most_resident_bytes_) {
    const auto next_look = std::chrono::steady_clock::now() + kInterval;
    if (next_look >= deadline) break;
    auto line = channel_->receive(next_look);
    if (line || std::chrono::steady_clock::now() < next_look) return line;
    if (resident_memory_of(process_->worker()).data <= *most_resident_bytes_) continue;
    stop();
    throw WorkerFailure(WorkerFailure::Kind::out_of_memory, why_too_large_);
  }
  return channel_->receive(deadline);
}

Json Worker::ask(const Json& request, double timeout_seconds) {
  using Clock = std::chrono::steady_clock;
  using Kind = WorkerFailure::Kind;
  const auto deadline = Clock::now() + std::chrono::ceil<Clock::duration>(
                                           std::chrono::duration<double>(timeout_seconds));
  const auto line = channel_->send(dump(request)) ? receive(deadline) : std::nullopt;
  if (!line) {
    const bool late = Clock::now() >= deadline;
    const int status = stop();
    if (late) throw WorkerFailure(Kind::timeout, fmt::format("no answer in {} s", timeout_seconds));
    // A scheduler signals a job's processes one by one. If ours is on its way, this is no crash.
    if (was_told_to_end(status)) std::this_thread::sleep_for(std::chrono::seconds(1));
    throw WorkerFailure(Kind::crashed, describe_end(status));
  }
  Json reply = Json::parse(*line, nullptr, /*allow_exceptions=*/false);
  if (reply.is_object() && !reply.contains("error")) return reply;
  stop();
  if (!reply.is_object()) throw WorkerFailure(Kind::crashed, "the worker's answer was garbled");
  if (reply.value("unsupported", false)) throw WorkerFailure(Kind::unsupported, reply.at("error"));
  throw WorkerFailure(reply["out_of_memory"] == true ? Kind::out_of_memory : Kind::crashed,
                      reply.at("error"));
}

}  // namespace jagbench
