#pragma once

#include <mutex>
#include <vector>

#include "impl/core/allocator.h"

namespace jagbench {

/// While it lives, an allocator keeps the memory that is freed and gives it out again, as a
/// framework's caching allocator does. The same requests then get the same addresses, whatever
/// malloc would do. A process has at most one at a time.
class Recycler {
 public:
  /// What a block was made for. Only an equal request gets it again.
  struct Request {
    int64_t bytes;
    bool workspace;
    GpuMemory* owner;

    bool operator==(const Request&) const = default;
  };

  explicit Recycler(Allocator allocator);
  Recycler(const Recycler&) = delete;
  Recycler& operator=(const Recycler&) = delete;
  ~Recycler();

  /// That of the allocator whose own `options()` these are, or null.
  static Recycler* of(const AllocatorOptions& options);

  /// The oldest free block for `request`, or null. Taking the oldest gives a repeated sequence of
  /// requests the same blocks, in whatever order they were freed.
  void* reuse(const Request& request);
  /// Records a new block, which is in use.
  void add(void* block, const Request& request);
  /// Whether `block` is one of its own, which the caller then must not release.
  bool take_back(const void* block);

 private:
  struct Block {
    void* start;
    Request request;
    bool free = false;
  };

  Allocator allocator_;
  std::mutex mutex_;
  std::vector<Block> blocks_;
};

}  // namespace jagbench
