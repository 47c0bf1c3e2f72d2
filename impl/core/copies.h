#pragma once

#include <optional>

#include "impl/core/ragged.h"

// New batches with the shape of an old one, under the names that a PyTorch user knows.
namespace jagbench {

enum class MemoryFormat : uint8_t {
  /// A list stays a list; a packed batch keeps its offsets and holes; dims keep their order in
  /// memory.
  preserve,
  /// One storage, row-major, with no holes. It is packed unless several dims are ragged.
  contiguous,
};

/// Uninitialised. The ragged dim is kept in either format.
Ragged empty_like(const Ragged& batch, MemoryFormat format = MemoryFormat::preserve,
                  const Allocator& allocator = default_allocator());

Ragged clone(const Ragged& batch, MemoryFormat format = MemoryFormat::preserve,
             const Allocator& allocator = default_allocator());

/// `batch` itself if it is contiguous already.
Ragged contiguous(const Ragged& batch, const Allocator& allocator = default_allocator());

struct ToOptions {
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  /// Make new storage even if nothing changes.
  bool copy = false;
  /// Lets a copy between a GPU and pinned memory return before it is done. Neither batch may then
  /// be touched on the host until `GpuMemory::synchronize`.
  bool non_blocking = false;
  /// Puts a copy for the cpu in memory that is pinned for this GPU.
  std::optional<Device> pinned_for{};
};

/// `batch` itself when nothing changes; otherwise a copy in the preserved format, rounded once.
/// `allocator` counts it if that gives the right kind of memory.
Ragged to(const Ragged& batch, const ToOptions& options,
          const Allocator& allocator = default_allocator());

/// Writes `from` into `to`, item by item. Refuses, before writing, if their shapes differ or any of
/// the target's elements share memory.
void copy(const Ragged& from, const Ragged& to);

}  // namespace jagbench
