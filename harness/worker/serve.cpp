#include "harness/worker/serve.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "harness/check/case_file.h"
#include "harness/check/support.h"
#include "harness/measure/bench.h"
#include "harness/measure/card_timing.h"
#include "harness/measure/ceilings.h"
#include "harness/measure/memory_probe.h"
#include "harness/plugins/interpreter.h"
#include "harness/plugins/loading.h"
#include "harness/text/json.h"
#include "harness/worker/channel.h"
#include "harness/worker/protocol.h"
#include "impl/core/placement.h"

namespace jagbench {
namespace {

Json reply_on(const Assessment& assessment) {
  return {{"fault", or_null(assessment.fault)},
          {"late", assessment.late},
          {"accuracy", assessment.accuracy},
          {"error_ulps", assessment.error_ulps}};
}

class Server {
 public:
  explicit Server(Catalog catalog) : catalog_(std::move(catalog)) {}

  Json answer(const Json& request) {
    const std::string& verb = string_of(request.at("do"));
    if (verb == "hello") return {{"protocol", kProtocolVersion}, {"audits", true}};
    if (verb == "load plugin") return load({request.at("file"), request.at("digest")});
    if (verb == "ask python") return {{"answer", interpreter::ask(request.at("request"))}};
    if (verb == "describe card")
      return describe_card(card_of(parse_device(string_of(request.at("device")))),
                           request.at("ceilings"));
    if (verb == "sample ceilings") return sample_ceilings(request);
    if (verb == "load case") return load_case(request);
    if (verb == "load problem") return load_problem(request);
    if (verb == "prepare") return prepare(request);
    if (verb == "prepare memory") {
      memory_probe_.emplace(bench_.value());
      return Json::object();
    }
    if (verb == "renew") {
      bench_.value().renew();
      return Json::object();
    }
    const Backend& backend = catalog_.backend(string_of(request.at("backend")));
    if (verb == "support") {
      return {{"support", support_of(catalog_, backend, catalog_.op(string_of(request.at("op"))),
                                     request.at("device"))}};
    }
    if (verb == "declines") return declines(backend, recipe_from_json(request.at("recipe")));
    if (verb == "try case") return try_on(backend, request);
    if (verb == "size") return size(backend);
    if (verb == "open") return open(backend, request);
    if (verb == "sample") return sample(backend, request);
    if (verb == "check repeats") return check_repeats(backend, request);
    if (verb == "sample reuse") return sample_reuse(backend);
    if (verb == "recheck") return recheck(backend);
    if (verb == "read memory") return read_memory(backend, request);
    refuse("unknown request {}", quote(verb));
  }

 private:
  Json load(const Plugin& plugin) {
    const int64_t before = resident_memory_of(getpid()).data;
    Json declared = load_plugin(catalog_, plugin);
    // What a shared object's globals take. A Python plug-in was imported before this.
    if (!plugin.is_python()) load_bytes_[plugin.file] = resident_memory_of(getpid()).data - before;
    return declared;
  }

  Json load_case(const Json& request) {
    case_.reset();
    case_ = request.contains("recipe")
                ? make_case(catalog_, recipe_from_json(request["recipe"]), request.at("judge"))
                : parse_case(catalog_, Json::parse(string_of(request.at("stored"))));
    return Json::object();
  }

  Json declines(const Backend& backend, const Recipe& recipe) const {
    const Problem problem =
        problem_of(recipe, catalog_.op(recipe.op), catalog_.reference(recipe.op));
    return {{"reason", or_null(backend.why_unsupported(problem))}};
  }

  Json try_on(const Backend& backend, const Json& request) const {
    std::vector<Trial> trials;
    for (const Json& trial : request.at("trials"))
      trials.push_back({trial.at(0), trial.at(1), request.value("device", Device::cpu)});
    const Verdict verdict =
        try_case(case_.value(), backend, trials, least_for(backend, request.at("accuracy")));
    Json reply{{"outcome", verdict.outcome},
               {"reason", verdict.reason},
               {"accuracy", verdict.accuracy},
               {"error_ulps", verdict.error_ulps}};
    if (verdict.trial) reply["trial"] = {verdict.trial->layout, verdict.trial->threads};
    return reply;
  }

  Json load_problem(const Json& request) {
    // Even large blocks stay mapped when freed, which keeps page faults out of the clock.
    mallopt(M_MMAP_MAX, 0);
    const size_t timing = choice_index("timing", string_of(request.at("timing")), timing_names());
    bench_.emplace(catalog_,
                   BenchSetup{recipe_from_json(request.at("recipe")), static_cast<Timing>(timing),
                              parse_layout(string_of(request.at("layout"))), request.at("threads"),
                              request.at("buckets"), request.value("cold_cache", false),
                              request.value("graph", false)});
    Json reply{{"overhead_bytes", bench_->overhead_bytes()}};
    if (Card* card = bench_->card())
      reply["card"] = {{"free_bytes", card->free_bytes()},
                       {"cache_bytes", card->properties().cache_bytes}};
    return reply;
  }

  Json size(const Backend& backend) const {
    if (auto reason = backend.why_unsupported(bench_.value().problem())) {
      return {{"unsupported", *reason}};
    }
    return {{"bytes", bench_->predict_memory(backend).total()}};
  }

  Json prepare(const Json& request) {
    const Coverage coverage =
        bench_.value().prepare(request.value("brief", false), request.value("repeats", true));
    return {{"checked_share", coverage.checked}, {"compared_share", coverage.compared}};
  }

  Json open(const Backend& backend, const Json& request) {
    if (request.contains("placement")) vary_placement(request["placement"]);
    const Assessment assessment =
        bench_.value().open(backend, request.value("accuracy", Accuracy::ordinary));
    if (assessment.fault) return reply_on(assessment);
    Subject& subject = bench_->opened(backend).subject();
    const MemoryUse& counted = subject.memory();
    Json reply{{"fault", nullptr},
               {"peak_bytes", counted.total()},
               {"padding_bytes", counted.padding},
               {"workspace_bytes", counted.workspace},
               {"memory_method", "allocator"},
               {"launches", or_null(subject.launches())}};
    if (const auto own = subject.framework_memory()) {
      reply.update({{"peak_bytes", counted.total() + own->peak_bytes},
                    {"padding_bytes", nullptr},
                    {"workspace_bytes", nullptr},
                    {"memory_method", own->method}});
    }
    return reply;
  }

  Json sample(const Backend& backend, const Json& request) {
    TimedBackend& timed = bench_.value().opened(backend);
    Card* card = bench_->card();
    if (card == nullptr)
      return {
          {"ns", timed.time_turn(bench_->inputs(), request.at("warm_up"), request.at("calls"))}};
    Subject& subject = timed.subject();
    subject.restore(bench_->inputs().inputs(0));
    for (int64_t left = request.at("warm_up"); left > 0; --left) subject.call();
    const CardSample sample =
        time_on_card(*card, subject, request.at("calls"), bench_->setup().cold_cache);
    return {{"ns", sample.wall}, {"device_ns", sample.device}};
  }

  static Json findings_of(const TimedBackend& timed) {
    Json reply = reply_on(timed.assessment());
    reply["checked_calls"] = timed.checked_calls();
    return reply;
  }

  Json check_repeats(const Backend& backend, const Json& request) {
    TimedBackend& timed = bench_.value().opened(backend);
    timed.check_repeats(bench_->inputs(), request.at("calls"), request.at("seconds"));
    return findings_of(timed);
  }

  Json sample_reuse(const Backend& backend) {
    const ReuseSample sample = bench_.value().opened(backend).sample_reuse(bench_->inputs());
    return {{"seen_ns", sample.seen}, {"unseen_ns", sample.unseen}};
  }

  Json recheck(const Backend& backend) {
    bench_.value().recheck(backend);
    Json reply = findings_of(bench_->opened(backend));
    bench_->close(backend);
    return reply;
  }

  Json read_memory(const Backend& backend, const Json& request) {
    const MemoryReading reading =
        memory_probe_.value().read_after(backend, request.at("calls"), request.at("seconds"));
    return {{"calls", reading.calls},
            {"held_bytes", reading.held},
            {"peak_bytes", reading.peak + load_bytes_[backend.plugin]}};
  }

  /// A worker serves one problem, so every request is the same.
  Json sample_ceilings(const Json& request) {
    if (!probe_) {
      probe_.emplace(Traffic{request.at("read"), request.at("updated"), request.at("written"),
                             request.at("zero_share")},
                     parse_dtype(string_of(request.at("dtype"))), request.at("threads"));
    }
    const Ceilings ceilings = probe_->sample();
    return {{"gb_per_s", ceilings.gb_per_s}, {"gflop_per_s", ceilings.gflop_per_s}};
  }

  Catalog catalog_;
  std::optional<Case> case_;
  std::optional<Bench> bench_;
  std::optional<CeilingProbe> probe_;
  std::optional<MemoryProbe> memory_probe_;
  /// By plug-in.
  std::map<std::string, int64_t> load_bytes_;
};

void become_worker() {
  // Ctrl-C is the supervisor's to act on. A worker that died of it would be recorded as a crash.
  std::signal(SIGINT, SIG_IGN);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "jagbench-worker");
  // A compiler that a backend starts would hold the socket open, and hide this process's death.
  fcntl(kWorkerSocket, F_SETFD, FD_CLOEXEC);
  // When memory runs out, the kernel should take a worker and spare the sweep.
  std::ofstream("/proc/self/oom_score_adj") << 800;
  // A crash is a result here, and a core file of gigabytes would stall the run.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // Memory that is freed is soon wanted again.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_TOP_PAD, 16 << 20);
}

Json failure(const char* reason, bool out_of_memory) {
  return {{"error", reason}, {"out_of_memory", out_of_memory}};
}

}  // namespace

void take_socket_from_input() {
  struct stat input {};
  struct stat given {};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) return;
  const bool has_socket = fstat(kWorkerSocket, &given) == 0 && S_ISSOCK(given.st_mode);
  if (has_socket && given.st_ino != input.st_ino) return;
  dup2(STDIN_FILENO, kWorkerSocket);
  // A backend must not read the requests.
  close(STDIN_FILENO);
  open("/dev/null", O_RDONLY);
}

void serve(const Catalog& catalog) {
  become_worker();
  Channel channel(kWorkerSocket);
  Server server(catalog);
  while (const auto line = channel.receive()) {
    Json reply;
    try {
      reply = server.answer(Json::parse(*line));
    } catch (const Unsupported& error) {
      reply = failure(error.what(), false);
      reply["unsupported"] = true;
    } catch (const OutOfMemory& error) {
      reply = failure(error.what(), true);
    } catch (const std::bad_alloc&) {
      reply = failure("out of memory", true);
    } catch (const std::exception& error) {
      reply = failure(error.what(), false);
    }
    if (!channel.send(dump(reply))) return;
  }
}

}  // namespace jagbench
