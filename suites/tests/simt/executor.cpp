// Never compiled with ThreadSanitizer's instrumentation: it touches every thread's state in turn.
#include "suites/tests/simt/executor.h"

#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "impl/core/error.h"
#include "suites/tests/simt/fiber.h"

namespace jagbench::simt {
namespace {

enum class State : uint8_t { ready, in_warp_operation, at_barrier, done };

struct Thread {
  Fiber fiber;
  State state;
  WarpOperation operation;
  void* brought;
  /// Of the last barrier that it met.
  Site site;
  /// How many barriers of each kind it has passed.
  unsigned block_barriers;
  unsigned warp_barriers;
};

/// Barriers use two tokens by turns, or a thread that has run ahead to the next would seem to come
/// before one that has yet to leave this.
using Barrier = std::array<Token, 2>;

constexpr size_t kMostThreads = 1024;

std::array<Thread, kMostThreads> threads;
std::array<PendingCopies, kMostThreads> pending;
Barrier block_barrier;
std::array<Barrier, kMostThreads / kWarp> warp_barriers;
Token block_begins;
Token block_ends;

Program program_now{};
bool in_thread = false;
std::optional<std::string> fault_cause;
/// Orders change with it, so that no one order hides a bug.
uint64_t blocks_run = 0;

void wait_as(State state) {
  Thread& thread = threads[thread_now.x];
  thread.state = state;
  thread.fiber.yield();
}

bool is_forgotten(Site site) {
  return site.second == forgotten_barrier.second && site == forgotten_barrier;
}

void run_thread() {
  block_begins.acquire();
  program_now.run_thread(program_now.argument);
  block_ends.release();
  wait_as(State::done);
}

void resume(unsigned number) {
  thread_now.x = number;
  in_thread = true;
  threads[number].fiber.resume();
  in_thread = false;
  if (!fault_cause) return;
  const std::string cause = *std::exchange(fault_cause, std::nullopt);
  fault(fmt::format("{}, in thread {} of block {}", cause, number, block_now.x));
}

/// Runs a warp until it is done or at a block barrier, and says which.
State run_warp(unsigned warp, bool backwards) {
  const Thread* lanes = &threads[warp * kWarp];
  for (std::array<void*, kWarp> brought{};; lanes[0].operation(brought)) {
    for (unsigned i = 0; i < kWarp; ++i) resume(warp * kWarp + (backwards ? kWarp - 1 - i : i));
    for (size_t lane = 0; lane < kWarp; ++lane) {
      const bool joins = lanes[0].state == State::in_warp_operation;
      if (lanes[lane].state != lanes[0].state ||
          (joins && lanes[lane].operation != lanes[0].operation))
        fault(fmt::format("the lanes of warp {} of block {} wait for different things", warp,
                          block_now.x));
      brought[lane] = lanes[lane].brought;
    }
    if (barriers_met != nullptr && lanes[0].site != Site()) barriers_met->insert(lanes[0].site);
    if (lanes[0].state != State::in_warp_operation) return lanes[0].state;
  }
}

void run_block(unsigned warps) {
  std::memset(shared_memory, kPoisonByte, shared_bytes);
  for (size_t number = 0; number < size_t{warps} * kWarp; ++number) {
    Thread& thread = threads[number];
    thread.fiber.restart(run_thread, number);
    thread.block_barriers = thread.warp_barriers = 0;
    thread.site = {};
    pending[number].count = 0;
  }
  block_begins.release();
  const bool backwards = ++blocks_run % 3 == 0;
  for (unsigned done = 0; done < warps;) {
    for (unsigned i = 0; i < warps; ++i)
      done += run_warp(backwards ? warps - 1 - i : i, backwards) == State::done ? 1 : 0;
    if (done > 0 && done < warps)
      fault(fmt::format("part of block {} ended while the rest waits at a barrier", block_now.x));
    for (unsigned number = 1; done == 0 && number < warps * kWarp; ++number) {
      if (threads[number].site.second != threads[0].site.second)
        fault(fmt::format("the threads of block {} wait at different barriers", block_now.x));
    }
  }
  block_ends.acquire();
}

}  // namespace

void execute(cuda::driver::Grid grid, const Program& program) {
  // Of the exact size, so that AddressSanitizer guards its end.
  const std::unique_ptr<Bytes16[]> memory(new Bytes16[(grid.shared_bytes + 15) / 16]);
  shared_memory = reinterpret_cast<std::byte*>(memory.get());
  shared_bytes = grid.shared_bytes;
  program_now = program;
  // Odd blocks from the last, and then even ones; or the other way about.
  const int64_t first_kind = static_cast<int64_t>(blocks_run % 2);
  for (const int64_t kind : {first_kind, 1 - first_kind}) {
    for (int64_t i = 0; i < grid.blocks; ++i) {
      block_now.x = static_cast<unsigned>(kind == 1 ? grid.blocks - 1 - i : i);
      if (block_now.x % 2 == kind) run_block(static_cast<unsigned>(grid.threads / kWarp));
    }
  }
  program_now = {};
}

void fault(std::string cause) {
  if (in_thread) {
    // Moved, since this stack is never unwound.
    fault_cause = std::move(cause);
    wait_as(State::done);
    std::abort();
  }
  for (Thread& thread : threads) thread.fiber.abandon();
  program_now = {};
  throw DeviceFault("the simulated GPU faulted: " + cause);
}

bool is_in_arguments(const void* address, size_t bytes) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(program_now.argument);
  return offset < program_now.argument_bytes && bytes <= program_now.argument_bytes - offset;
}

void sync_block(Site site) {
  if (is_forgotten(site)) return;
  threads[thread_now.x].site = site;
  Token& token = block_barrier[threads[thread_now.x].block_barriers++ % 2];
  token.release();
  wait_as(State::at_barrier);
  token.acquire();
}

void sync_warp(Site site) {
  if (is_forgotten(site)) return;
  threads[thread_now.x].site = site;
  Token& token = warp_barriers[thread_now.x / kWarp][threads[thread_now.x].warp_barriers++ % 2];
  token.release();
  join_warp([](const std::array<void*, kWarp>& /*lanes*/) {}, nullptr);
  token.acquire();
}

void join_warp(WarpOperation operation, void* own) {
  threads[thread_now.x].operation = operation;
  threads[thread_now.x].brought = own;
  wait_as(State::in_warp_operation);
}

PendingCopies& pending_copies() { return pending[thread_now.x]; }

}  // namespace jagbench::simt
