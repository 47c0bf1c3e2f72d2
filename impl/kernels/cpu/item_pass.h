#pragma once

#include <cstdint>

#include "impl/kernels/cpu/schedule.h"
#include "impl/kernels/cpu/scratch.h"

namespace jagbench::cpu {

/// A piece, with the thread that has it and the slot that holds its summary.
struct Task {
  int part;
  int slot;
  Piece piece;
};

/// The schedule of a kernel in which a row depends on the rest of its item. Each piece is first
/// summarised, in a few rows of state, and then finished from the summaries of all its item's
/// pieces. A whole item is finished at once, while it is in cache; the rest wait for the other
/// threads.
template <class A>
class ItemPass {
 public:
  ItemPass(const KernelSetup& setup, int64_t width, int summary_rows, int spare_rows)
      : threads_(setup.threads),
        summary_rows_(summary_rows),
        spare_rows_(spare_rows),
        pieces_(setup.allocator, kSlotsAPart * threads_.count, 1),
        summaries_(setup.allocator, kSlotsAPart * threads_.count * summary_rows, width),
        spares_(setup.allocator, threads_.count * spare_rows, width) {}

  A* summary(const Task& task, int row = 0) const {
    return summaries_[task.slot * summary_rows_ + row];
  }
  A* spare(const Task& task, int row = 0) const { return spares_[task.part * spare_rows_ + row]; }

  /// Calls `visit(task)` for each piece of the same item, this one included, in the order of their
  /// rows.
  template <class Visit>
  [[gnu::always_inline]] void for_each_of_item(const Task& task, const Visit& visit) const {
    const int first = task.piece.whole ? task.slot : 0;
    const int end = task.piece.whole ? task.slot + 1 : slots_;
    for (int slot = first; slot < end; ++slot) {
      const Piece& piece = task.piece.whole ? task.piece : *pieces_[slot];
      if (piece.segment == task.piece.segment) visit(Task{slot / kSlotsAPart, slot, piece});
    }
  }

  /// Finishing is shared among the threads only if it `visits_rows` again.
  template <class Summarise, class Finish>
  void run(const Schedule& schedule, bool visits_rows, const Summarise& summarise,
           const Finish& finish) {
    slots_ = schedule.parts() > 1 ? kSlotsAPart * schedule.parts() : 0;
    for (int slot = 0; slot < slots_; ++slot) pieces_[slot]->segment = kUnused;
    schedule.run([&](int part, const Piece& piece) {
      // Whole pieces borrow the slot of the part's last piece, which comes after them.
      const Task task{part, kSlotsAPart * part + (piece.begin > 0 ? 0 : 1), piece};
      summarise(task);
      piece.whole ? finish(task) : static_cast<void>(*pieces_[task.slot] = piece);
    });
    bool split = false;
    for (int slot = 0; slot < slots_; ++slot) split = split || pieces_[slot]->segment != kUnused;
    if (!split) return;
    const int parts = visits_rows ? schedule.parts() : 1;
    for_each_part(threads_, parts, [&](int part) {
      for (int slot = slots_ * part / parts; slot < slots_ * (part + 1) / parts; ++slot) {
        if (pieces_[slot]->segment != kUnused) finish(Task{part, slot, *pieces_[slot]});
      }
    });
  }

 private:
  /// Only a part's first and last pieces can be less than whole.
  static constexpr int kSlotsAPart = 2;
  static constexpr int64_t kUnused = -1;

  Threads threads_;
  int summary_rows_;
  int spare_rows_;
  Scratch<Piece> pieces_;
  Scratch<A> summaries_;
  Scratch<A> spares_;
  int slots_ = 0;
};

}  // namespace jagbench::cpu
