#include "harness/worker/serve.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "harness/model/channel.h"
#include "harness/model/protocol.h"
#include "harness/model/text/json.h"
#include "harness/worker/check/case_file.h"
#include "harness/worker/check/support.h"
#include "harness/worker/measure/ceilings.h"
#include "harness/worker/measure/gpu_timing.h"
#include "harness/worker/measure/memory_probe.h"
#include "harness/worker/measure/problem_fixture.h"
#include "harness/worker/plugins/interpreter.h"
#include "harness/worker/plugins/loading.h"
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
    if (verb == "describe gpu")
      return describe_gpu(gpu_of(parse_device(string_of(request.at("device")))),
                          request.at("ceilings"));
    if (verb == "sample ceilings") return sample_ceilings(request);
    if (verb == "load case") return load_case(request);
    if (verb == "load problem") return load_problem(request);
    if (verb == "prepare") return prepare(request);
    if (verb == "prepare memory") {
      memory_probe_.emplace(fixture_.value());
      return Json::object();
    }
    if (verb == "renew") {
      fixture_.value().renew();
      return Json::object();
    }
    const Backend& backend = catalog_.backend(string_of(request.at("backend")));
    if (verb == "support") {
      return {{"support", support_of(catalog_, backend, catalog_.op(string_of(request.at("op"))),
                                     request.at("device"))}};
    }
    if (verb == "declines")
      return declines(backend, input_spec_from_json(request.at("input_spec")));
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
    case_ =
        request.contains("input_spec")
            ? make_case(catalog_, input_spec_from_json(request["input_spec"]), request.at("judge"))
            : parse_case(catalog_, Json::parse(string_of(request.at("stored"))));
    return Json::object();
  }

  Json declines(const Backend& backend, const InputSpec& input_spec) const {
    const Problem problem =
        problem_of(input_spec, catalog_.op(input_spec.op), catalog_.reference(input_spec.op));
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
    fixture_.emplace(
        catalog_,
        ProblemSetup{input_spec_from_json(request.at("input_spec")), static_cast<Timing>(timing),
                     parse_layout(string_of(request.at("layout"))), request.at("threads"),
                     request.at("buckets"), request.value("cold_cache", false),
                     request.value("graph", false)});
    Json reply{{"overhead_bytes", fixture_->overhead_bytes()}};
    if (Gpu* gpu = fixture_->gpu())
      reply["card"] = {{"free_bytes", gpu->free_bytes()},
                       {"cache_bytes", gpu->properties().cache_bytes}};
    return reply;
  }

  Json size(const Backend& backend) const {
    if (auto reason = backend.why_unsupported(fixture_.value().problem())) {
      return {{"unsupported", *reason}};
    }
    return {{"bytes", fixture_->predict_memory(backend).total()}};
  }

  Json prepare(const Json& request) {
    const Coverage coverage =
        fixture_.value().prepare(request.value("brief", false), request.value("repeats", true));
    return {{"checked_share", coverage.checked}, {"compared_share", coverage.compared}};
  }

  Json open(const Backend& backend, const Json& request) {
    if (request.contains("placement")) vary_placement(request["placement"]);
    const Assessment assessment =
        fixture_.value().open(backend, request.value("accuracy", Accuracy::ordinary));
    if (assessment.fault) return reply_on(assessment);
    BackendInstance& instance = fixture_->opened(backend).instance();
    const MemoryUse& counted = instance.memory();
    Json reply{{"fault", nullptr},
               {"peak_bytes", counted.total()},
               {"padding_bytes", counted.padding},
               {"workspace_bytes", counted.workspace},
               {"memory_method", "allocator"},
               {"launches", or_null(instance.launches())}};
    if (const auto own = instance.framework_memory()) {
      reply.update({{"peak_bytes", counted.total() + own->peak_bytes},
                    {"padding_bytes", nullptr},
                    {"workspace_bytes", nullptr},
                    {"memory_method", own->method}});
    }
    return reply;
  }

  Json sample(const Backend& backend, const Json& request) {
    TimedBackend& timed = fixture_.value().opened(backend);
    Gpu* gpu = fixture_->gpu();
    if (gpu == nullptr)
      return {
          {"ns", timed.time_turn(fixture_->inputs(), request.at("warm_up"), request.at("calls"))}};
    BackendInstance& instance = timed.instance();
    instance.restore(fixture_->inputs().inputs(0));
    for (int64_t left = request.at("warm_up"); left > 0; --left) instance.call();
    const GpuSample sample =
        time_on_gpu(*gpu, instance, request.at("calls"), fixture_->setup().cold_cache);
    return {{"ns", sample.wall}, {"device_ns", sample.device}};
  }

  static Json findings_of(const TimedBackend& timed) {
    Json reply = reply_on(timed.assessment());
    reply["checked_calls"] = timed.checked_calls();
    return reply;
  }

  Json check_repeats(const Backend& backend, const Json& request) {
    TimedBackend& timed = fixture_.value().opened(backend);
    timed.check_repeats(fixture_->inputs(), request.at("calls"), request.at("seconds"));
    return findings_of(timed);
  }

  Json sample_reuse(const Backend& backend) {
    const ReuseSample sample = fixture_.value().opened(backend).sample_reuse(fixture_->inputs());
    return {{"seen_ns", sample.seen}, {"unseen_ns", sample.unseen}};
  }

  Json recheck(const Backend& backend) {
    fixture_.value().recheck(backend);
    Json reply = findings_of(fixture_->opened(backend));
    fixture_->close(backend);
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
  std::optional<ProblemFixture> fixture_;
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
