#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace jagbench {

class GpuMemory;

/// What an allocation is for, which decides how it is counted.
enum class Purpose : uint8_t {
  values,     ///< Elements of inputs and outputs.
  padding,    ///< Room for items. It counts as padding until `Storage::claim` says an item has it.
  workspace,  ///< Scratch and masks.
  index,  ///< Offsets and tables. Counted as workspace, on the host, and real even in a dry run.
};

/// Bytes held at one moment.
struct MemoryUse {
  int64_t values = 0;
  int64_t padding = 0;
  int64_t workspace = 0;

  int64_t total() const { return values + padding + workspace; }
};

struct AllocatorOptions {
  /// Count, but give no memory: what a problem would need, found by the code that would run it.
  bool dry_run = false;
  /// Fill new memory with kPoisonByte, so that an element never written cannot look right.
  bool poison = false;
  /// Surround each allocation with bytes that `Allocator::damaged_guards` inspects.
  bool guards = false;
  /// Give this GPU's memory, and count nothing else: indices and tables stay on the host.
  GpuMemory* gpu = nullptr;
  /// With a GPU, give host memory that is pinned for it.
  bool pinned = false;
};

/// All ones: NaN in every float type.
inline constexpr int kPoisonByte = 0xff;

class Ledger;

/// One allocation, aligned to a cache line. It stays counted until it is destroyed.
class Storage {
 public:
  Storage(std::shared_ptr<Ledger> ledger, int64_t bytes, Purpose purpose, bool backed);
  /// Over memory that stays valid while `lender` lives. Nothing counts it, and it may be unaligned.
  Storage(std::byte* data, int64_t bytes, GpuMemory* gpu, std::shared_ptr<void> lender);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  /// Must not be dereferenced unless `backed()`.
  std::byte* data() const { return data_; }
  int64_t bytes() const { return bytes_; }
  /// False in a dry run.
  bool backed() const { return block_ != nullptr; }
  /// The GPU that it is on. Null for the host's memory, pinned or not.
  GpuMemory* gpu() const { return pinned() ? nullptr : owner_; }
  bool pinned() const { return pinned_; }
  const MemoryUse& counted() const { return counted_; }

  /// Records that an item occupies `bytes` of what was allocated as padding.
  void claim(int64_t bytes);

 private:
  friend class Ledger;

  void obtain(int64_t guard_bytes);
  void fill(std::byte* to, int byte, int64_t bytes) const;
  void release() const;

  /// Null if the memory is lent.
  std::shared_ptr<Ledger> ledger_;
  std::shared_ptr<void> lender_;
  GpuMemory* owner_ = nullptr;
  bool pinned_ = false;
  std::byte* block_ = nullptr;
  std::byte* data_ = nullptr;
  int64_t bytes_;
  MemoryUse counted_;
};

/// Hands out memory and counts it. Copies share one count. Thread-safe, unless it has a GPU.
class Allocator {
 public:
  explicit Allocator(AllocatorOptions options = {});

  /// Throws OutOfMemory if the system refuses.
  std::shared_ptr<Storage> allocate(int64_t bytes, Purpose purpose) const;

  /// As large as `other`, and counted as that is.
  std::shared_ptr<Storage> allocate_like(const Storage& other) const;

  /// Counts `bytes` of workspace that live elsewhere, such as a list's table of tensors, for as
  /// long as the result does.
  std::shared_ptr<Storage> account(int64_t bytes) const;

  MemoryUse live() const;
  /// What was held when the total was highest.
  MemoryUse peak() const;
  /// Starts the peak again from what is live.
  void reset_peak() const;

  /// How many allocations, live or freed, were written just outside their bounds.
  int64_t damaged_guards() const;

  const AllocatorOptions& options() const;
  /// Not while another thread allocates.
  void set_poison(bool poison) const;

 private:
  std::shared_ptr<Ledger> ledger_;
};

/// For callers who keep no count of their own.
const Allocator& default_allocator();

}  // namespace jagbench
