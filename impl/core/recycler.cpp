#include "impl/core/recycler.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "impl/core/card_memory.h"

namespace jagbench {
namespace {

std::atomic<Recycler*> active_recycler = nullptr;

}  // namespace

Recycler::Recycler(Allocator allocator) : allocator_(std::move(allocator)) {
  active_recycler = this;
}

Recycler::~Recycler() {
  active_recycler = nullptr;
  // A block that is still in use is released by its storage.
  for (const Block& block : blocks_) {
    if (!block.free) continue;
    auto* start = static_cast<std::byte*>(block.start);
    GpuMemory* owner = block.request.owner;
    owner != nullptr ? owner->release(start, allocator_.options().pinned) : std::free(start);
  }
}

Recycler* Recycler::of(const AllocatorOptions& options) {
  Recycler* recycler = active_recycler;
  return recycler != nullptr && &recycler->allocator_.options() == &options ? recycler : nullptr;
}

void* Recycler::reuse(const Request& request) {
  const std::lock_guard lock(mutex_);
  for (Block& block : blocks_) {
    if (block.request == request && std::exchange(block.free, false)) return block.start;
  }
  return nullptr;
}

void Recycler::add(void* block, const Request& request) {
  const std::lock_guard lock(mutex_);
  blocks_.push_back({block, request});
}

bool Recycler::take_back(const void* block) {
  const std::lock_guard lock(mutex_);
  const auto own = std::ranges::find(blocks_, block, &Block::start);
  if (own == blocks_.end()) return false;
  own->free = true;
  return true;
}

}  // namespace jagbench
