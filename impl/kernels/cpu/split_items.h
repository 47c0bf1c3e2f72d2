#pragma once

#include <cstdint>

#include "impl/kernels/cpu/schedule.h"
#include "impl/kernels/cpu/scratch.h"

namespace jagbench::cpu {

/// The pieces of segments that a schedule cut between threads, each with a slot for its partial
/// result. A part has at most two; slots are numbered in the order of their rows.
class SplitItems {
 public:
  SplitItems(const Allocator& allocator, const Threads& threads)
      : pieces_(allocator, slots_for(threads.count), 1) {}

  static constexpr int slots_for(int parts) { return 2 * parts; }

  void clear(int parts) {
    slots_ = parts > 1 ? slots_for(parts) : 0;
    for (int slot = 0; slot < slots_; ++slot) pieces_[slot]->segment = kUnused;
  }

  /// The slot that `part` uses for `piece`. A whole piece may borrow it for the moment, since the
  /// slot's owner, the part's last piece, comes after it.
  static int slot_of(int part, const Piece& piece) { return 2 * part + (piece.begin > 0 ? 0 : 1); }
  void keep(int slot, const Piece& piece) { *pieces_[slot] = piece; }

  /// Calls `visit(slot, piece)` for each kept piece.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int slot = 0; slot < slots_; ++slot) {
      if (const Piece* piece = at(slot)) visit(slot, *piece);
    }
  }
  /// Calls `visit(slot, piece)` for each kept piece of `segment`, in order.
  template <class Visit>
  void for_each_of(int64_t segment, const Visit& visit) const {
    for_each([&](int slot, const Piece& piece) {
      if (piece.segment == segment) visit(slot, piece);
    });
  }

  /// Null for a slot that holds nothing.
  const Piece* at(int slot) const {
    return pieces_[slot]->segment != kUnused ? pieces_[slot] : nullptr;
  }
  bool any() const {
    bool found = false;
    for_each([&](int /*slot*/, const Piece& /*piece*/) { found = true; });
    return found;
  }

 private:
  static constexpr int64_t kUnused = -1;

  Scratch<Piece> pieces_;
  int slots_ = 0;
};

}  // namespace jagbench::cpu
