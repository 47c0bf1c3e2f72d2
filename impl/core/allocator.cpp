#include "impl/core/allocator.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include "impl/core/card_memory.h"
#include "impl/core/dims.h"
#include "impl/core/error.h"
#include "impl/core/placement.h"
#include "impl/core/recycler.h"

namespace jagbench {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kGuardBytes = 256;
/// Differs from poison in one bit: a write of poison into a guard shows, and a guard that is read
/// as data is still NaN or absurdly large.
constexpr int kGuardByte = 0xfe;

/// Outside every process's address space, so touching a dry run's memory faults at once.
std::byte* unbacked_address() {
  return reinterpret_cast<std::byte*>(uintptr_t{1} << 62);  // NOLINT(performance-no-int-to-ptr)
}

MemoryUse counted_as(Purpose purpose, int64_t bytes) {
  if (purpose == Purpose::values) return {.values = bytes};
  if (purpose == Purpose::padding) return {.padding = bytes};
  return {.workspace = bytes};
}

bool is_guard(const std::byte* zone, GpuMemory* gpu) {
  if (gpu != nullptr) {
    std::array<std::byte, kGuardBytes> on_host{};
    gpu->download(zone, on_host.data(), kGuardBytes);
    return is_guard(on_host.data(), nullptr);
  }
  return zone[0] == std::byte{kGuardByte} && std::memcmp(zone, zone + 1, kGuardBytes - 1) == 0;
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
    return !is_guard(storage.block_, storage.gpu()) ||
           !is_guard(storage.data_ + storage.bytes_, storage.gpu());
  }

  /// For a destructor. A GPU that has faulted says so again at its next call.
  static bool known_damaged(const Storage& storage) noexcept {
    try {
      return damaged(storage);
    } catch (const std::exception&) {
      return false;
    }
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
  const AllocatorOptions& options = ledger_->options;
  if (options.gpu != nullptr && purpose == Purpose::index) {
    counted_ = {};
  } else if (backed) {
    owner_ = options.gpu;
    pinned_ = options.pinned;
  }
  if (backed) obtain(options.guards ? kGuardBytes : 0);
  ledger_->record(counted_);
}

Storage::Storage(std::byte* data, int64_t bytes, GpuMemory* gpu, std::shared_ptr<void> lender)
    : lender_(std::move(lender)), owner_(gpu), block_(data), data_(data), bytes_(bytes) {}

void Storage::obtain(int64_t guard_bytes) {
  const int64_t asked = std::max<int64_t>(checked_sum(bytes_, 2 * guard_bytes), 1);
  Recycler* recycler = Recycler::of(ledger_->options);
  const Recycler::Request request{asked, counted_.workspace > 0, owner_};
  void* block = recycler != nullptr ? recycler->reuse(request) : nullptr;
  const bool is_new = block == nullptr;
  if (is_new && owner_ != nullptr) block = owner_->allocate(asked, pinned_);
  // Arrays that lie a power of two apart contend for memory's banks, and can stream at half the
  // rate.
  const size_t stagger = asked % (int64_t{1} << 20) == 0 ? 4096 + 7 * kAlignment : 0;
  const auto place = owner_ == nullptr && guard_bytes == 0 && recycler == nullptr
                         ? next_placement(asked)
                         : std::nullopt;
  const size_t spare = stagger + (place ? kPlacementBytes : 0);
  if (is_new && owner_ == nullptr &&
      posix_memalign(&block, kAlignment, static_cast<size_t>(asked) + spare) != 0)
    throw OutOfMemory(bytes_);
  if (is_new && recycler != nullptr) recycler->add(block, request);
  block_ = static_cast<std::byte*>(block);
  data_ = block_ + guard_bytes;
  if (place)
    data_ +=
        (static_cast<uintptr_t>(*place) - reinterpret_cast<uintptr_t>(block)) % kPlacementBytes;
  if (ledger_->options.poison) fill(data_, kPoisonByte, bytes_);
  if (guard_bytes == 0) return;
  fill(block_, kGuardByte, guard_bytes);
  fill(data_ + bytes_, kGuardByte, guard_bytes);
  const std::lock_guard lock(ledger_->mutex);
  ledger_->guarded.insert(this);
}

void Storage::fill(std::byte* to, int byte, int64_t bytes) const {
  if (gpu() != nullptr) return gpu()->fill(to, byte, bytes);
  std::memset(to, byte, static_cast<size_t>(bytes));
}

void Storage::release() const {
  Recycler* recycler = Recycler::of(ledger_->options);
  if (recycler != nullptr && recycler->take_back(block_)) return;
  owner_ != nullptr ? owner_->release(block_, pinned_) : std::free(block_);
}

Storage::~Storage() {
  if (ledger_ == nullptr) return;
  const std::lock_guard lock(ledger_->mutex);
  ledger_->live.values -= counted_.values;
  ledger_->live.padding -= counted_.padding;
  ledger_->live.workspace -= counted_.workspace;
  if (ledger_->guarded.erase(this) > 0 && Ledger::known_damaged(*this)) ++ledger_->freed_damaged;
  release();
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

std::shared_ptr<Storage> Allocator::allocate_like(const Storage& other) const {
  if (other.counted().workspace > 0) return allocate(other.bytes(), Purpose::workspace);
  auto storage = allocate(other.bytes(), Purpose::padding);
  storage->claim(other.bytes() - other.counted().padding);
  return storage;
}

std::shared_ptr<Storage> Allocator::account(int64_t bytes) const {
  return std::make_shared<Storage>(ledger_, bytes, Purpose::index, false);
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
