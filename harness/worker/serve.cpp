#include "harness/worker/serve.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <memory>

#include "harness/model/case_file.h"
#include "harness/model/channel.h"
#include "harness/model/messages.h"
#include "harness/model/text/json.h"
#include "harness/worker/check/case.h"
#include "harness/worker/measure/ceilings.h"
#include "harness/worker/measure/gpu_timing.h"
#include "harness/worker/measure/memory_probe.h"
#include "harness/worker/measure/problem_fixture.h"
#include "harness/worker/plugins/interpreter.h"
#include "harness/worker/plugins/loading.h"
#include "impl/core/placement.h"

namespace jagbench {
namespace {

class Server {
 public:
  explicit Server(Catalog catalog) : catalog_(std::move(catalog)) {}

  Json answer(const Json& line) {
    using namespace request;
    if (line.at("do") == kHello) return {{"protocol", kProtocolVersion}};
    return answer_one_of<LoadPlugin, AskInterpreter, DescribeGpu, RequireAxis, WhyUnsupported,
                         LoadCase, TryCase, LoadProblem, Size, Prepare, Open, Sample,
                         SampleUnchecked, SampleCeilings, CheckRepeats, SampleReuse, Renew, Recheck,
                         PrepareMemory, ReadMemory>(line);
  }

 private:
  template <class Request, class... Others>
  Json answer_one_of(const Json& line) {
    const std::string& verb = string_of(line.at("do"));
    if (verb == Request::kVerb) return on(line.at("with").get<Request>());
    if constexpr (sizeof...(Others) > 0) return answer_one_of<Others...>(line);
    refuse("unknown request {}", quote(verb));
  }

  request::Document on(const request::LoadPlugin& load) {
    const int64_t before = resident_memory_of(getpid()).data;
    Json declared = load_plugin(catalog_, load.plugin);
    // What a shared object's globals take. A Python plug-in was imported before this.
    if (!load.plugin.is_python())
      load_bytes_[load.plugin.file] = resident_memory_of(getpid()).data - before;
    return {.json = std::move(declared)};
  }

  static request::Document on(const request::AskInterpreter& ask) {
    return {.json = interpreter::ask(ask.question)};
  }

  static request::DescribeGpu::Reply on(const request::DescribeGpu& describe) {
    return {describe_gpu(gpu_of(describe.device), describe.ceilings)};
  }

  static request::Done on(const request::RequireAxis& axis) {
    get_named(all_axes(), axis.name, "axis");
    return {};
  }

  request::WhyUnsupported::Reply on(const request::WhyUnsupported& ask) const {
    return {under_weights(catalog_.backend(ask.backend), ask.weights)
                .why_unsupported(catalog_.problem(ask.input_spec))};
  }

  request::Done on(const request::LoadCase& load) {
    case_.reset();
    if (load.input_spec) {
      case_ = make_case(catalog_, *load.input_spec, load.judge, load.weights);
      return {};
    }
    ParsedCase parsed = parse_case(catalog_, Json::parse(load.stored));
    if (parsed.example && !parsed.expect_error) parsed.example->problem.device = load.device;
    case_ = make_case(catalog_, std::move(parsed), load.weights);
    return {};
  }

  Verdict on(const request::TryCase& ask) const {
    const Backend backend = under_weights(catalog_.backend(ask.backend), case_.value().weights);
    return try_case(case_.value(), backend, ask.trials, least_for(backend, ask.accuracy));
  }

  request::LoadProblem::Reply on(const request::LoadProblem& load) {
    // Even large blocks stay mapped when freed, which keeps page faults out of the clock.
    mallopt(M_MMAP_MAX, 0);
    fixture_.emplace(catalog_, load.setup);
    Gpu* gpu = fixture_->gpu();
    if (gpu == nullptr) return {fixture_->overhead_bytes()};
    return {fixture_->overhead_bytes(), gpu->free_bytes(), gpu->properties().cache_bytes};
  }

  request::Size::Reply on(const request::Size& size) const {
    const Backend backend =
        under_weights(catalog_.backend(size.backend), fixture_.value().weights());
    if (auto reason = backend.why_unsupported(fixture_.value().problem())) return {reason};
    return {std::nullopt, fixture_->predict_memory(backend).total()};
  }

  request::Done on(const request::Prepare& prepare) {
    coverage_ = fixture_.value().prepare(prepare.brief, prepare.repeats);
    return {};
  }

  Findings on(const request::Open& open) {
    if (open.placement) vary_placement(*open.placement);
    const Assessment assessment =
        fixture_.value().open(catalog_.backend(open.backend), open.accuracy);
    if (assessment.fault) return {assessment.fault, assessment.late, {}};

    BackendInstance& instance = opened(open.backend).instance();
    Measurement& measured = measured_[open.backend] = {};
    measured.checked_share = coverage_.checked;
    measured.compared_share = coverage_.compared;
    const MemoryUse counted = instance.memory();
    measured.peak_bytes = counted.total();
    measured.launches = instance.launches();
    if (const auto own = instance.framework_memory()) {
      measured.peak_bytes += own->peak_bytes;
      measured.memory_method = own->method;
    } else {
      measured.padding_bytes = counted.padding;
      measured.workspace_bytes = counted.workspace;
    }
    return findings_on(open.backend);
  }

  request::Sample::Reply on(const request::Sample& sample) {
    TimedBackend& timed = opened(sample.backend);
    return timed.time_turn(fixture_->inputs(), sample.warm_up, sample.calls,
                           fixture_->setup().axes.l2 == L2::cold);
  }

  request::Sample::Reply on(const request::SampleUnchecked& sample) {
    BackendInstance& instance = fixture_.value().unchecked(catalog_.backend(sample.backend));
    if (Gpu* gpu = fixture_->gpu())
      return time_on_gpu(*gpu, instance, sample.calls, fixture_->setup().axes.l2 == L2::cold);
    return {time_calls([&] { instance.call(); }, sample.calls)};
  }

  Ceilings on(const request::SampleCeilings& sample) {
    if (!ceiling_probe_) ceiling_probe_.emplace(sample.traffic, sample.dtype, sample.threads);
    return ceiling_probe_->sample();
  }

  Findings on(const request::CheckRepeats& check) {
    opened(check.backend).check_repeats(fixture_->inputs(), check.calls, check.seconds);
    return findings_on(check.backend);
  }

  request::SampleReuse::Reply on(const request::SampleReuse& sample) {
    return opened(sample.backend).sample_reuse(fixture_->inputs());
  }

  request::Done on(const request::Renew& /*renew*/) {
    fixture_.value().renew();
    return {};
  }

  Findings on(const request::Recheck& recheck) {
    const Backend& backend = catalog_.backend(recheck.backend);
    fixture_.value().recheck(backend);
    Findings findings = findings_on(recheck.backend);
    fixture_->close(backend);
    return findings;
  }

  request::Done on(const request::PrepareMemory& /*prepare*/) {
    memory_probe_.emplace(fixture_.value());
    return {};
  }

  request::ReadMemory::Reply on(const request::ReadMemory& read) {
    const Backend& backend = catalog_.backend(read.backend);
    auto reading = memory_probe_.value().read_after(backend, read.calls, read.seconds);
    if (fixture_->gpu() == nullptr) reading.peak_bytes += load_bytes_[backend.plugin];
    return reading;
  }

  TimedBackend& opened(const std::string& backend) {
    return fixture_.value().opened(catalog_.backend(backend));
  }

  Findings findings_on(const std::string& backend) {
    const TimedBackend& timed = opened(backend);
    Findings findings{timed.assessment().fault, timed.assessment().late, measured_.at(backend)};
    findings.measured.accuracy = timed.assessment().accuracy;
    findings.measured.error_ulps = timed.assessment().error_ulps;
    findings.measured.checked_calls = timed.checked_calls();
    findings.measured.preempted_share = timed.preempted_share();
    return findings;
  }

  Catalog catalog_;
  std::optional<Case> case_;
  std::optional<ProblemFixture> fixture_;
  Coverage coverage_{};
  /// By backend, from when it was opened.
  std::map<std::string, Measurement> measured_;
  std::optional<CeilingProbe> ceiling_probe_;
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

Responder make_responder(const Catalog& catalog) {
  return [server = std::make_shared<Server>(catalog)](const std::string& line) {
    Json reply;
    try {
      reply = server->answer(Json::parse(line));
    } catch (const Unsupported& error) {
      reply = Refusal{error.what(), Status::unsupported};
    } catch (const OutOfMemory& error) {
      reply = Refusal{error.what(), Status::skipped};
    } catch (const std::bad_alloc&) {
      reply = Refusal{"out of memory", Status::skipped};
    } catch (const std::exception& error) {
      reply = Refusal{error.what()};
    }
    return dump(reply);
  };
}

void serve(const Catalog& catalog) {
  become_worker();
  Channel channel(kWorkerSocket);
  const Responder respond = make_responder(catalog);
  while (const auto line = channel.receive()) {
    if (!channel.send(respond(*line))) return;
  }
}

}  // namespace jagbench
