#include "harness/supervisor/regression/paired_run.h"

#include <sched.h>

#include <cmath>

#include "harness/model/text/numbers.h"
#include "harness/supervisor/analysis/statistics.h"
#include "harness/supervisor/results/machine.h"
#include "harness/supervisor/run/audit.h"
#include "harness/supervisor/run/memory_audit.h"
#include "suites/cases/random.h"

namespace jagbench {
namespace {

enum : size_t { kBase, kNext };

constexpr size_t kFewestRoundsInAPair = 6;

/// As near to `turn` as makes `slowdown` a whole number of calls.
Turn fitted_to(Turn turn, double slowdown) {
  const double extra = std::max(1.0, std::round(static_cast<double>(turn.calls) * slowdown));
  turn.calls = std::max<int64_t>(1, std::llround(extra / slowdown));
  return turn;
}

}  // namespace

void require_startable(const Build& build, double timeout_seconds) {
  const auto start = [&](const PluginSet& host) {
    try {
      Worker(host, {.pausable = true, .command = build.command, .start_seconds = timeout_seconds});
    } catch (const WorkerFailure& failure) {
      refuse("it will not start: {}", failure.what());
    }
  };
  start({});
  for (const Plugin& plugin : build.catalog->plugins) {
    if (is_users(plugin.file)) with_context("with " + quote(plugin.file), [&] { start({plugin}); });
  }
}

/// The two workers, of which at most one runs.
class PairedRun::Pair {
 public:
  Pair(const PairedRun& paired_run, const ProblemSetup& setup)
      : paired_run_(paired_run),
        setup_(setup),
        first_(paired_run.change_.log_ratios.empty()),
        placement_(
            Random(paired_run.seed_ + paired_run.change_.log_ratios.size(), "placement").next()),
        backend_(string_of(paired_run.change_.axes["backend"])) {}

  /// Starts and checks the side. Its cell stays without a status if it lacks the op or backend.
  void open(size_t side) {
    const Catalog& catalog = *paired_run_.builds_[side].catalog;
    if (find_named(catalog.backends, backend_) == nullptr ||
        find_named(catalog.ops, setup_.input_spec.op) == nullptr)
      return;
    cell(side).backend = backend_;
    cell(side).end(Status::ok);
    blaming(side, [&] {
      start(side, catalog.host_of(backend_, setup_.input_spec.op));
      const Json loaded = ask_harness(side, load_request(setup_));
      if (!catalog.backend(backend_).plugin.empty())
        paired_run_.limits_.bind(*workers_[side], loaded);
      if (first_) admit(side, loaded);
      if (!is_ok(side)) return;
      ask_harness(side, {{"do", "prepare"}, {"brief", !first_}, {"repeats", first_}});
      note_opened(ask(side, {{"do", "open"},
                             {"placement", placement_},
                             {"accuracy", paired_run_.limits_.accuracy}}),
                  paired_run_.limits_, cell(side));
    });
  }

  bool is_ok(size_t side) const { return cell(side).status == Status::ok; }

  /// Throws WorkerFailure, having ended that side's cell.
  double sample(size_t side, int64_t warm_up, int64_t calls) {
    try {
      return ask(side, {{"do", "sample"}, {"warm_up", warm_up}, {"calls", calls}}).at("ns");
    } catch (const WorkerFailure& failure) {
      cell(side).end(status_of(failure), failure.what());
      throw;
    }
  }

  /// With no rival, a side must still survive many calls and its second check.
  void try_alone(size_t side) {
    if (!is_ok(side)) return;
    blaming(side,
            [&] { calibrate(side, std::bind_front(&Pair::sample, this), most_calls(setup_)); });
    recheck(side);
  }

  void recheck(size_t side) {
    if (!first_ || !is_ok(side)) return;
    blaming(side, [&] {
      const bool users = is_users(paired_run_.builds_[side].catalog->backend(backend_).plugin);
      if (workers_[side]->audits() &&
          !passes_audit([&](Json request) { return ask(side, std::move(request)); },
                        users ? Scrutiny::full : Scrutiny::light, cell(side)))
        return;
      ask_harness(side, {{"do", "renew"}});
      note_rechecked(ask(side, {{"do", "recheck"}}), cell(side));
    });
  }

 private:
  Cell& cell(size_t side) const {
    return side == kBase ? paired_run_.change_.base : paired_run_.change_.next;
  }

  template <class Body>
  void blaming(size_t side, const Body& body) {
    try {
      body();
    } catch (const WorkerFailure& failure) {
      cell(side).end(status_of(failure), failure.what());
    }
  }

  void start(size_t side, const PluginSet& host) {
    wake(side);
    try {
      workers_[side].emplace(host, WorkerOptions{.environment = timing_environment(setup_.threads),
                                                 .pausable = true,
                                                 .command = paired_run_.builds_[side].command});
    } catch (const WorkerFailure& failure) {
      // Its cell would otherwise pass as a new one.
      if (side == kBase) refuse("the base will not start: {}", failure.what());
      throw;
    }
    // Cores differ in speed for seconds at a time, as their neighbours come and go.
    if (setup_.threads == 1) workers_[side]->keep_on(cpu_);
  }

  void wake(size_t side) {
    if (awake_ == side) return;
    if (workers_[1 - side]) workers_[1 - side]->pause();
    if (workers_[side]) workers_[side]->resume();
    awake_ = side;
  }

  Json ask_harness(size_t side, const Json& request) {
    wake(side);
    const Op& op = paired_run_.builds_[side].catalog->op(setup_.input_spec.op);
    return workers_[side]->ask(request, paired_run_.limits_.harness_seconds(op));
  }

  Json ask(size_t side, Json request) {
    wake(side);
    request["backend"] = backend_;
    return workers_[side]->ask(request, paired_run_.limits_.timeout_seconds);
  }

  /// Each side has half of the memory. Both are judged by one reading, or a cell near the limit
  /// would seem to have outgrown it.
  void admit(size_t side, const Json& loaded) {
    Cell& own = cell(side);
    const Json size = ask(side, {{"do", "size"}});
    if (size.contains("unsupported")) return own.end(Status::unsupported, size["unsupported"]);
    own.needed_bytes = size.at("bytes").get<int64_t>();
    const Build& build = paired_run_.builds_[side];
    if (paired_run_.limits_.skip_if_over(own) ||
        !passes_memory_audit(*build.catalog, setup_, paired_run_.limits_, build.command, own))
      return;
    if (!room_) {
      const double share =
          (paired_run_.limits_.max_memory_bytes ? 1 : kUsableShareOfFreeMemory) / 2;
      room_ = share * static_cast<double>(free_memory_bytes()) -
              loaded.at("overhead_bytes").get<double>();
      if (loaded.contains("card"))
        room_ = std::min(*room_, share * loaded["card"].at("free_bytes").get<double>());
    }
    if (static_cast<double>(*own.needed_bytes) > *room_) {
      own.end(Status::skipped, fmt::format("{}, with room for {} in each build", needs(own),
                                           format_bytes(std::max(*room_, 0.0))));
    }
  }

  const PairedRun& paired_run_;
  const ProblemSetup& setup_;
  bool first_;
  uint64_t placement_;
  std::string backend_;
  /// The scheduler has put us on one that is free.
  int cpu_ = sched_getcpu();
  std::array<std::optional<Worker>, 2> workers_;
  std::optional<size_t> awake_;
  std::optional<double> room_;
};

PairedRun::PairedRun(std::array<Build, 2> builds, const Limits& limits, uint64_t seed,
                     Change& change)
    : builds_(std::move(builds)), limits_(limits), seed_(seed), change_(change) {}

void PairedRun::run_pair(const ProblemSetup& setup, double seconds) {
  const size_t number = change_.log_ratios.size();
  // The process that starts first is given other memory, so each side does in one of two pairs.
  const size_t starter = (Random(seed_ + number / 2, "starter " + change_.id).next() + number) % 2;
  Pair pair(*this, setup);
  pair.open(starter);
  pair.open(1 - starter);
  if (!pair.is_ok(kBase) || !pair.is_ok(kNext)) return pair.try_alone(kNext);

  const Sampler plain = std::bind_front(&Pair::sample, &pair);
  const Sampler injecting = [&](size_t side, int64_t warm_up, int64_t calls) {
    const auto counted = static_cast<double>(calls);
    const int64_t made = calls + (side == kNext ? std::llround(counted * slowdown_) : 0);
    return pair.sample(side, warm_up, made) * static_cast<double>(made) / counted;
  };
  std::vector<Samples> samples;
  try {
    if (!turn_) {
      const Turn base = calibrate(kBase, plain, most_calls(setup));
      const Turn next = calibrate(kNext, plain, most_calls(setup));
      turn_ = {std::min(base.warm_up, next.warm_up), std::min(base.calls, next.calls)};
      if (slowdown_ > 0) turn_ = fitted_to(*turn_, slowdown_);
    }
    samples = take_turns({*turn_, *turn_}, injecting, kFewestRoundsInAPair, seconds,
                         Random(seed_ + number, change_.id).next());
  } catch (const WorkerFailure&) {
    return pair.try_alone(kNext);
  }
  pair.recheck(kBase);
  pair.recheck(kNext);

  const std::vector<double>& base = samples[kBase].nanoseconds;
  const std::vector<double>& next = samples[kNext].nanoseconds;
  std::vector<double> by_round(base.size());
  std::ranges::transform(next, base, by_round.begin(),
                         [](double after, double before) { return std::log(after / before); });
  change_.log_ratios.push_back(median_of(by_round));
  change_.base.samples.nanoseconds.push_back(median_of(base));
  change_.next.samples.nanoseconds.push_back(median_of(next));
}

}  // namespace jagbench
