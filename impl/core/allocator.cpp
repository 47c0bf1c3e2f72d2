#include "impl/core/allocator.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include "impl/core/dims.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kGuardBytes = 256;
/// Differs from poison in one bit: a write of poison into a guard shows, and a guard that is read
/// as data is still NaN or absurdly large.
constexpr std::byte kGuardByte{0xfe};

/// Outside every process's address space, so touching a dry run's memory faults at once.
std::byte* unbacked_address() {
  return reinterpret_cast<std::byte*>(uintptr_t{1} << 62);  // NOLINT(performance-no-int-to-ptr)
}

MemoryUse counted_as(Purpose purpose, int64_t bytes) {
  if (purpose == Purpose::values) return {.values = bytes};
  if (purpose == Purpose::padding) return {.padding = bytes};
  return {.workspace = bytes};
}

bool is_guard(const std::byte* zone) {
  return zone[0] == kGuardByte && std::memcmp(zone, zone + 1, kGuardBytes - 1) == 0;
}

}  // namespace

class Ledger {
 public:
  explicit Ledger(AllocatorOptions chosen) : options(chosen) {}

  void record(const MemoryUse& change) {
    const std::lock_guard lock(mutex);
    checked_sum(live.total(), change.total());
    live.values += change.values;
    live.padding += change.padding;
    live.workspace += change.workspace;
    // A claim moves bytes between kinds at the same total, and belongs in the peak too.
    if (live.total() >= peak.total()) peak = live;
  }

  static bool damaged(const Storage& storage) {
    return !is_guard(storage.block_) || !is_guard(storage.data_ + storage.bytes_);
  }

  AllocatorOptions options;
  std::mutex mutex;
  MemoryUse live;
  MemoryUse peak;
  std::unordered_set<const Storage*> guarded;
  int64_t freed_damaged = 0;
};

Storage::Storage(std::shared_ptr<Ledger> ledger, int64_t bytes, Purpose purpose, bool backed)
    : ledger_(std::move(ledger)),
      data_(unbacked_address()),
      bytes_(bytes),
      counted_(counted_as(purpose, bytes)) {
  if (bytes < 0) refuse("cannot allocate {} bytes", bytes);
  if (backed) {
    const int64_t guard = ledger_->options.guards ? kGuardBytes : 0;
    const int64_t asked = std::max<int64_t>(checked_sum(bytes, 2 * guard), 1);
    void* block = nullptr;
    if (posix_memalign(&block, kAlignment, static_cast<size_t>(asked)) != 0) {
      throw OutOfMemory(bytes);
    }
    block_ = static_cast<std::byte*>(block);
    data_ = block_ + guard;
    if (ledger_->options.poison) std::memset(data_, kPoisonByte, static_cast<size_t>(bytes));
    if (guard > 0) {
      std::fill_n(block_, guard, kGuardByte);
      std::fill_n(data_ + bytes, guard, kGuardByte);
      const std::lock_guard lock(ledger_->mutex);
      ledger_->guarded.insert(this);
    }
  }
  ledger_->record(counted_);
}

Storage::~Storage() {
  const std::lock_guard lock(ledger_->mutex);
  ledger_->live.values -= counted_.values;
  ledger_->live.padding -= counted_.padding;
  ledger_->live.workspace -= counted_.workspace;
  if (ledger_->guarded.erase(this) > 0 && Ledger::damaged(*this)) ++ledger_->freed_damaged;
  std::free(block_);
}

void Storage::claim(int64_t bytes) {
  if (bytes < 0 || bytes > counted_.padding) {
    refuse("cannot claim {} bytes of {} unclaimed", bytes, counted_.padding);
  }
  counted_.padding -= bytes;
  counted_.values += bytes;
  ledger_->record({.values = bytes, .padding = -bytes});
}

Allocator::Allocator(AllocatorOptions options) : ledger_(std::make_shared<Ledger>(options)) {}

std::shared_ptr<Storage> Allocator::allocate(int64_t bytes, Purpose purpose) const {
  const bool backed = !options().dry_run || purpose == Purpose::index;
  return std::make_shared<Storage>(ledger_, bytes, purpose, backed);
}

std::shared_ptr<Storage> Allocator::account(int64_t bytes) const {
  return std::make_shared<Storage>(ledger_, bytes, Purpose::workspace, false);
}

MemoryUse Allocator::live() const {
  const std::lock_guard lock(ledger_->mutex);
  return ledger_->live;
}

MemoryUse Allocator::peak() const {
  const std::lock_guard lock(ledger_->mutex);
  return ledger_->peak;
}

void Allocator::reset_peak() const {
  const std::lock_guard lock(ledger_->mutex);
  ledger_->peak = ledger_->live;
}

int64_t Allocator::damaged_guards() const {
  const std::lock_guard lock(ledger_->mutex);
  return ledger_->freed_damaged +
         std::ranges::count_if(ledger_->guarded,
                               [](const Storage* storage) { return Ledger::damaged(*storage); });
}

const AllocatorOptions& Allocator::options() const { return ledger_->options; }

void Allocator::set_poison(bool poison) const { ledger_->options.poison = poison; }

const Allocator& default_allocator() {
  static const Allocator allocator;
  return allocator;
}

}  // namespace jagbench
