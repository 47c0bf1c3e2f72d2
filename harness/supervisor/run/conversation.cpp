#include "harness/supervisor/run/conversation.h"

#include <map>

#include "harness/model/machine.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/run/rounds.h"

namespace jagbench {

void CellFailure::blame() const {
  for (Cell* cell : cells) {
    if (!cell->is_out()) cell->end(status, what());
  }
}

template <class Request>
typename Request::Reply Conversation::ask_workers(const Cells& cells,
                                                  const Request& request) const {
  std::map<PluginSet, Cells> by_worker;
  for (Cell* cell : cells) {
    if (!cell->is_out()) by_worker[plugins_of(*cell)].push_back(cell);
  }
  const Op& op = catalog_.op(setup_.axes.op);
  typename Request::Reply reply;
  for (const auto& [plugins, served] : by_worker) {
    try {
      Worker& worker = worker_of_(plugins);
      reply = worker.ask(request, harness_seconds(op, settings_.timeout));
      if constexpr (std::is_same_v<Request, request::LoadProblem>) {
        if (!plugins.empty() && !reply.gpu_free_bytes) limit_growth(worker, reply.overhead_bytes);
      }
    } catch (const WorkerFailure& failure) {
      if (op.plugin.empty() || failure.status == Status::unsupported)
        throw CellFailure(failure, served);
      throw CellFailure(
          {failure.status, fmt::format("in the op {} itself: {}", op.name, failure.what())},
          served);
    }
  }
  return reply;
}

/// A dry run cannot say what a plug-in will allocate for itself.
void Conversation::limit_growth(Worker& worker, int64_t overhead_bytes) const {
  // For what a framework sets up or compiles. The cell's own peak is held to the limit exactly.
  constexpr double kSetUpBytes = 512 << 20;
  if (!settings_.max_memory) return;
  const auto limit = static_cast<double>(*settings_.max_memory);
  const double growth = limit + static_cast<double>(overhead_bytes) + kSetUpBytes;
  worker.limit_growth(static_cast<int64_t>(std::min(growth, 0x1p62)),
                      fmt::format("it was stopped when its process had grown by {}, far over the "
                                  "--max-memory of {}",
                                  format_bytes(growth), format_bytes(limit)));
}

void Conversation::skip_if_over_limit(Cell& cell) const {
  if (cell.needed_bytes <= settings_.max_memory.value_or(INT64_MAX)) return;
  cell.end(Status::skipped, fmt::format("{}, over the --max-memory of {}", needs(cell),
                                        format_bytes(static_cast<double>(*settings_.max_memory))));
}

void Conversation::note(const Findings& findings, Cell& cell) const {
  if (findings.fault)
    return cell.end(findings.late ? Status::invalid : Status::wrong, *findings.fault);
  Measurement& measured = cell.measured = findings.measured;
  if (cell.resident_bytes > measured.peak_bytes + cell.resident_slack) {
    measured.peak_bytes = *cell.resident_bytes;
    measured.padding_bytes = measured.workspace_bytes = std::nullopt;
    measured.memory_method = "resident";
  }
  // A framework's need is known only once it has run.
  if (measured.padding_bytes) return;
  cell.needed_bytes = measured.peak_bytes;
  skip_if_over_limit(cell);
}

request::LoadProblem::Reply Conversation::load(const Cells& cells) const {
  return ask_workers(cells, request::LoadProblem{setup_});
}

void Conversation::size(Cell& cell) const {
  const auto sized = ask(cell, request::Size{cell.backend});
  if (sized.unsupported) return cell.end(Status::unsupported, *sized.unsupported);
  cell.needed_bytes = sized.bytes;
  skip_if_over_limit(cell);
}

void Conversation::open(const Cells& cells, request::Prepare prepare,
                        std::optional<uint64_t> placement) const {
  ask_workers(cells, prepare);
  for (Cell* cell : cells) {
    if (!cell->is_out())
      note(ask(*cell, request::Open{cell->backend, settings_.accuracy, placement}), *cell);
  }
}

double Conversation::sample(Cell& cell, int64_t warm_up, int64_t calls) const {
  const auto times = ask(cell, request::Sample{cell.backend, warm_up, calls});
  if (times.device_ns) cell.device_nanoseconds.push_back(*times.device_ns);
  return times.ns;
}

double Conversation::sample_unchecked(Cell& cell, int64_t calls) const {
  return ask(cell, request::SampleUnchecked{cell.backend, calls}).ns;
}

int64_t Conversation::most_calls() const {
  // The flush before each is off the clock, and may take far longer than the call.
  constexpr int64_t kMostColdCalls = 16;
  return setup_.axes.l2 == L2::cold ? kMostColdCalls : kMostCalls;
}

void Conversation::verify(const Cells& cells, Audit audit) const {
  for (Cell* cell : cells) {
    if (!cell->is_out()) check_repeats(*cell, is_users_cell(*cell) ? audit : Audit::light);
    if (!cell->is_out() && is_users_cell(*cell)) check_reuse(*cell);
  }
  ask_workers(cells, request::Renew{});
  std::vector<std::pair<Cell*, Findings>> rechecks;
  for (Cell* cell : cells) {
    if (!cell->is_out()) rechecks.emplace_back(cell, ask(*cell, request::Recheck{cell->backend}));
  }
  // Only now, so that after a late crash the survivors are all timed together again.
  for (const auto& [cell, findings] : rechecks) {
    cell->end(Status::ok);
    note(findings, *cell);
  }
}

Names thread_environment(int threads) {
  Names environment;
  // For the libraries under a backend in Python, which take no count from a call.
  for (const char* name : {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"})
    environment.push_back(fmt::format("{}={}", name, threads));
  return environment;
}

Names timing_environment(int threads) {
  Names environment = thread_environment(threads);
  environment.emplace_back(kHugePagesSetting);
  // Pinned, a waking thread cannot land on a core where its team-mate spins. With cores to spare
  // there is no need, and two sweeps would both be pinned to the first ones.
  if (threads > 1 && threads == cores_in_affinity_mask()) {
    environment.emplace_back("OMP_PROC_BIND=true");
  }
  return environment;
}

std::string needs(const Cell& cell) {
  return fmt::format("needs {} bytes ({})", *cell.needed_bytes,
                     format_bytes(static_cast<double>(*cell.needed_bytes)));
}

}  // namespace jagbench
