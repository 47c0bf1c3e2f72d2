#include "harness/supervisor/advise/model_runner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/model/machine.h"
#include "harness/model/messages.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/plan/cost_estimate.h"
#include "harness/supervisor/run/conversation.h"
#include "impl/core/named.h"

namespace jagbench::advise {

struct WayOutcome {
  std::string status;
  std::string reason;
  std::vector<double> samples_ns;
  int64_t peak_bytes = 0;
  JAGBENCH_RECORD(WayOutcome, status, reason, samples_ns, peak_bytes)
};

namespace model_request {

struct Load {
  static constexpr const char* kVerb = "load model";
  using Reply = ModelRunner::Description;
  std::string model;
  Device device{};
  DType dtype{};
  Pass pass{};
  int threads = 1;
  uint64_t seed = 0;
};
JAGBENCH_JSON(Load, model, device, dtype, pass, threads, seed)

struct Check {
  static constexpr const char* kVerb = "check way";
  using Reply = WayOutcome;
  std::string way;
  Lengths lengths;
};
JAGBENCH_JSON(Check, way, lengths)

struct Confirm : Check {
  static constexpr const char* kVerb = "confirm way";
};

struct Time {
  static constexpr const char* kVerb = "time way";
  using Reply = WayOutcome;
  std::string way;
  Lengths lengths;
  double seconds = 0;
  bool read_memory = false;
};
JAGBENCH_JSON(Time, way, lengths, seconds, read_memory)

struct Code {
  static constexpr const char* kVerb = "way code";
  using Reply = WayCode;
  std::string way;
};
JAGBENCH_JSON(Code, way)

struct FindLeaks {
  static constexpr const char* kVerb = "find leaks";
  using Reply = Isolation;
  std::string way;
};
JAGBENCH_JSON(FindLeaks, way)

}  // namespace model_request

ModelRunner::ModelRunner(std::string model, Axes axes, const Settings& settings)
    : model_(std::move(model)), axes_(std::move(axes)), timeout_(settings.timeout) {
  if (axes_.pass == Pass::backward) refuse("a model's --pass is forward or train");
  if (axes_.device == Device::cuda_sim) refuse("a model's --device is cpu or cuda");
  if (!is_float(axes_.dtype)) refuse("a model's --dtype is a floating-point one");
  try {
    worker();
  } catch (const WorkerFailure& failure) {
    refuse("cannot load the model {}: {}", quote(model_), failure.what());
  }
  const double weights = description_.weight_bytes;
  const double row_bytes = std::max(description_.bytes_a_row, 1.0);
  const NominalRates rates = nominal_rates(axes_.device);
  // Each pass through the model reads all its weights, and makes some hundreds of Python calls.
  subject_.nanoseconds = {.call = 1e5,
                          .launch = 1e6 + 1e9 * weights / rates.bytes,
                          .item = 2e4,
                          .real_row = 1e8 * row_bytes / rates.bytes,
                          .row = 1 + 1e9 * description_.flops_a_row / rates.flops,
                          .pair = 1e9 * description_.flops_a_pair / rates.flops};
  subject_.bytes = {.call = 1e6 + weights,
                    .item = 100,
                    .real_row = row_bytes / 10,
                    .row = row_bytes,
                    .pair = kBytesAPair};
  const auto available =
      static_cast<double>(description_.gpu_free_bytes.value_or(free_memory_bytes()));
  subject_.memory_limit = settings.max_memory.value_or(
      static_cast<int64_t>(weights + kUsableShareOfFreeMemory * available));
  subject_.most_items = most_items_for(axes_.device);
  subject_.calls_to_check = 3;
  subject_.most_items_checked = 8;
}

void ModelRunner::choose_among(const Names& ways) {
  for (const std::string& name : ways)
    get_named(description_.ways, name, "way of running this model");
  for (const Way& way : description_.ways) {
    if (std::ranges::count(ways, way.name) > 0)
      subject_.candidates.push_back({way.name, parse_batch_layout(way.layout)});
  }
}

Worker& ModelRunner::worker() {
  // A large model may have to be downloaded first.
  constexpr double kLoadingSeconds = 3600;
  if (worker_ && !worker_->has_stopped()) return *worker_;
  // No huge pages and no pinning, since the user's own process will have neither.
  worker_.emplace(PluginSet(), WorkerOptions{.environment = thread_environment(axes_.threads),
                                             .hosts_model = true});
  description_ = worker_->ask(
      model_request::Load{model_, axes_.device, axes_.dtype, axes_.pass, axes_.threads, axes_.seed},
      kLoadingSeconds);
  if (description_.refusal) refuse("--model: {}", printable(*description_.refusal));
  const auto room =
      static_cast<int64_t>(kUsableShareOfFreeMemory * static_cast<double>(free_memory_bytes()));
  worker_->limit_growth(room, "it was stopped before it could use up the machine's memory");
  return *worker_;
}

template <class Request>
Cell ModelRunner::run(const Request& request) {
  Cell cell{request.way};
  try {
    const WayOutcome outcome = worker().ask(request, timeout_);
    cell.end(Json(outcome.status).get<Status>(), outcome.reason);
    cell.samples = {1, outcome.samples_ns};
    cell.measured.peak_bytes = outcome.peak_bytes;
    // After a failed allocation glibc moves to another arena, where peaks would be read too low.
    if (cell.status == Status::skipped && !is_gpu(axes_.device)) worker_.reset();
  } catch (const WorkerFailure& failure) {
    cell.end(failure.status, failure.what());
  }
  return cell;
}

std::vector<Cell> ModelRunner::check(const BatchSizes& batch, bool /*is_shortened*/) {
  std::vector<Cell> cells;
  for (const Candidate& candidate : subject_.candidates) {
    const std::optional<std::string> unsupported =
        get_named(description_.ways, candidate.name, "way").unsupported;
    cells.push_back(unsupported ? Cell{candidate.name, Status::unsupported, *unsupported}
                                : run(model_request::Check{candidate.name, batch.sides.front()}));
  }
  return cells;
}

Cell ModelRunner::time(const BatchSizes& batch, const std::string& backend) {
  // Reading a peak can take a second call, so it is done only for a batch unlike the earlier ones.
  const BatchWork work = work_in(batch, get_named(subject_.candidates, backend, "way").layout,
                                 subject_.nanoseconds, 1);
  const auto is_near = [](double one, double other) { return one < 2 * other && other < 2 * one; };
  std::vector<BatchWork>& known = with_peaks_[backend];
  const bool read_memory = std::ranges::none_of(known, [&](const BatchWork& other) {
    return is_near(work.rows, other.rows) && work.length() < 4 * other.length();
  });
  if (read_memory) known.push_back(work);
  return run(model_request::Time{backend, batch.sides.front(), kSamplingNs * 1e-9, read_memory});
}

Cell ModelRunner::confirm(const BatchSizes& batch, const std::string& backend) {
  return run(model_request::Confirm{{backend, batch.sides.front()}});
}

Isolation ModelRunner::isolation_of(const Packing& packing) {
  Isolation found;
  try {
    found = worker().ask(model_request::FindLeaks{packing.name}, timeout_);
  } catch (const WorkerFailure& failure) {
    found.verdict = Json(failure.status).get<std::string>();
    found.reason = failure.what();
  }
  found.way = packing.name;
  found.how = packing.how;
  return found;
}

WayCode ModelRunner::code_of(const std::string& way) {
  return worker().ask(model_request::Code{way}, timeout_);
}

}  // namespace jagbench::advise
