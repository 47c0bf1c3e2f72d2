#include "harness/supervisor/run/run_problem.h"

#include <set>

#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/results/machine.h"
#include "harness/supervisor/run/audit.h"
#include "harness/supervisor/run/memory_audit.h"
#include "harness/supervisor/run/roofline_sampler.h"

namespace jagbench {
namespace {

/// As many of a problem's unfinished cells as fit in memory together.
class BackendGroup {
 public:
  /// With `lent` workers it is brief. Otherwise it starts its own.
  BackendGroup(const Catalog& catalog, const ProblemSetup& setup, const Limits& limits,
               RooflineSampler& watch, Workers* lent, std::vector<Cell>& cells)
      : catalog_(catalog), setup_(setup), limits_(limits), watch_(watch), workers_(lent) {
    for (Cell& cell : cells) {
      if (!cell.status) runners_.push_back(&cell);
    }
    if (lent != nullptr) return;
    const bool several = hosts() != std::set{RooflineSampler::host()};
    workers_ = &own_workers_.emplace(WorkerOptions{timing_environment(setup_.threads), several});
  }

  /// Ends at least one cell, or else the watch.
  void run() {
    try {
      admit();
      if (!runners_.empty()) check();
      if (!runners_.empty()) time_and_recheck();
    } catch (const RooflineSampler::Failed&) {
      // No cell is to blame. They run again, without it.
    } catch (const WorkerFailure& failure) {
      for (Cell* cell : runners_) {
        const bool blamed = answering_ != nullptr ? answering_ == cell : host_of(*cell) == serving_;
        if (blamed && !cell->status) cell->end(status_of(failure), failure.what());
      }
    }
  }

 private:
  PluginSet host_of(const Cell& cell) const {
    return catalog_.host_of(cell.backend, setup_.input_spec.op);
  }

  std::set<PluginSet> hosts() const {
    std::set<PluginSet> all;
    for (const Cell* cell : runners_) all.insert(host_of(*cell));
    return all;
  }

  /// Asks each worker that still has a cell. They all have the same problem, and the last one's
  /// answer is returned.
  Json ask_harness(const Json& request) {
    answering_ = nullptr;
    const Op& op = catalog_.op(setup_.input_spec.op);
    Json reply;
    for (const PluginSet& host : hosts()) {
      serving_ = host;
      try {
        reply = workers_->ask(host, request, limits_.harness_seconds(op));
      } catch (const WorkerFailure& failure) {
        if (op.plugin.empty() || failure.kind == WorkerFailure::Kind::unsupported) throw;
        throw WorkerFailure(failure.kind,
                            fmt::format("in the op {} itself: {}", op.name, failure.what()));
      }
    }
    return reply;
  }

  Json ask(Cell& cell, Json request) {
    answering_ = &cell;
    request["backend"] = cell.backend;
    return workers_->ask(host_of(cell), request, limits_.timeout_seconds);
  }

  void drop_ended() {
    std::erase_if(runners_, [](const Cell* cell) { return cell->status.has_value(); });
  }

  void admit() {
    const Json loaded = ask_harness(load_request(setup_));
    for (const PluginSet& host : hosts()) {
      if (!host.empty()) limits_.bind(workers_->of(host), loaded);
    }
    const double overhead = loaded["overhead_bytes"];
    const auto available = static_cast<double>(free_memory_bytes());
    // A limit that was asked for is trusted right up to what is free.
    const double share = limits_.max_memory_bytes ? 1 : kUsableShareOfFreeMemory;
    // A backend on a GPU needs the host's room too, for a while: that is where it is checked.
    const double room = available * share - overhead;
    const bool on_gpu = loaded.contains("card");
    const double free_on_gpu = on_gpu ? loaded["card"]["free_bytes"].get<double>() : 0;
    const auto limit = static_cast<double>(limits_.max_memory_bytes.value_or(INT64_MAX));

    for (Cell* cell : runners_) {
      note_sized(ask(*cell, {{"do", "size"}}), limits_, *cell);
      if (cell->status || !passes_memory_audit(catalog_, setup_, limits_, "", *cell)) continue;
      cell->cache_bytes =
          on_gpu ? loaded["card"]["cache_bytes"].get<int64_t>() : this_machine().cache_bytes;
      const auto bytes = static_cast<double>(*cell->needed_bytes);
      if (on_gpu && bytes > free_on_gpu * share) {
        cell->end(Status::skipped, fmt::format("{}, with {} free on the GPU", needs(*cell),
                                               format_bytes(free_on_gpu)));
      } else if (bytes > room) {
        cell->end(Status::skipped,
                  fmt::format("{} and {} more to check it, with {} free", needs(*cell),
                              format_bytes(overhead), format_bytes(available)));
      }
    }
    drop_ended();
    double left = std::min(on_gpu ? free_on_gpu * share : room, limit);
    double left_on_host = room;
    std::set<PluginSet> admitted;
    std::erase_if(runners_, [&](const Cell* cell) {
      const auto bytes = static_cast<double>(*cell->needed_bytes);
      // Each further worker has inputs and an oracle of its own.
      const bool further = !admitted.empty() && !admitted.contains(host_of(*cell));
      const double on_host = (on_gpu ? 0 : bytes) + (further ? overhead : 0);
      if (bytes > left || on_host > left_on_host) return true;
      left -= bytes;
      left_on_host -= on_host;
      admitted.insert(host_of(*cell));
      return false;
    });
    watch_.start(left_on_host);
  }

  void check() {
    const Json prepared = ask_harness({{"do", "prepare"}, {"brief", !own_workers_}});
    for (Cell* cell : runners_) {
      cell->checked_share = prepared["checked_share"];
      cell->compared_share = prepared["compared_share"];
      note_opened(ask(*cell, {{"do", "open"}, {"accuracy", limits_.accuracy}}), limits_, *cell);
    }
    drop_ended();
  }

  void audit(Cell& cell) {
    const Scrutiny scrutiny = !is_users(catalog_.backend(cell.backend).plugin) ? Scrutiny::light
                              : own_workers_                                   ? Scrutiny::full
                                                                               : Scrutiny::brief;
    passes_audit([&](Json request) { return ask(cell, std::move(request)); }, scrutiny, cell);
  }

  void time_and_recheck() {
    std::vector<std::vector<double>> on_gpu(runners_.size());
    const Sampler sampler = [&](size_t runner, int64_t warm_up, int64_t calls) -> double {
      const Json sample =
          ask(*runners_[runner], {{"do", "sample"}, {"warm_up", warm_up}, {"calls", calls}});
      if (sample.contains("device_ns")) on_gpu[runner].push_back(sample["device_ns"]);
      return sample["ns"];
    };
    std::vector<Samples> samples = run_rounds(
        runners_.size(), sampler, limits_.min_time_seconds, setup_.input_spec.seed,
        most_calls(setup_), [&](double spent_ns) { watch_.sample_if_due(*workers_, spent_ns); },
        own_workers_ ? IfUnclear::measure_again : IfUnclear::stop);
    for (Cell* cell : runners_) audit(*cell);
    ask_harness({{"do", "renew"}});
    std::vector<Json> rechecks;
    rechecks.reserve(runners_.size());
    for (Cell* cell : runners_) rechecks.push_back(ask(*cell, {{"do", "recheck"}}));
    // Only now, so that after a late crash the survivors are all timed together again.
    for (size_t i = 0; i < runners_.size(); ++i) {
      if (runners_[i]->status) continue;
      // The first few only calibrated.
      if (!on_gpu[i].empty())
        runners_[i]->device_nanoseconds.assign(on_gpu[i].end() - std::ssize(samples[i].nanoseconds),
                                               on_gpu[i].end());
      runners_[i]->samples = std::move(samples[i]);
      runners_[i]->ceilings = watch_.medians();
      note_rechecked(rechecks[i], *runners_[i]);
    }
  }

  const Catalog& catalog_;
  const ProblemSetup& setup_;
  const Limits& limits_;
  RooflineSampler& watch_;
  std::vector<Cell*> runners_;
  std::optional<Workers> own_workers_;
  Workers* workers_;
  /// The cell to blame if a worker fails now. Null while it works for all the cells of `serving_`.
  const Cell* answering_ = nullptr;
  PluginSet serving_;
};

void run_groups(const Catalog& catalog, const ProblemSetup& setup, const Problem& problem,
                const Limits& limits, Workers* lent, std::vector<Cell>& cells) {
  RooflineSampler watch(problem, setup.threads);
  if (lent != nullptr) watch.turn_off();
  while (std::ranges::any_of(cells, [](const Cell& cell) { return !cell.status; })) {
    BackendGroup(catalog, setup, limits, watch, lent, cells).run();
  }
}

}  // namespace

void run_problem(const Catalog& catalog, const ProblemSetup& setup, const Problem& problem,
                 const Limits& limits, std::vector<Cell>& cells) {
  run_groups(catalog, setup, problem, limits, nullptr, cells);
}

void run_brief_contest(const Catalog& catalog, const ProblemSetup& setup, const Problem& problem,
                       const Limits& limits, Workers& workers, std::vector<Cell>& cells) {
  run_groups(catalog, setup, problem, limits, &workers, cells);
}

}  // namespace jagbench
