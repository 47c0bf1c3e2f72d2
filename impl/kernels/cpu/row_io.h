#pragma once

#include <vector>

#include "impl/kernels/cpu/convert.h"
#include "impl/kernels/cpu/schedule.h"
#include "impl/kernels/cpu/scratch.h"
#include "impl/kernels/cpu/stores.h"

namespace jagbench::cpu {

/// How much of the batch's structure a kernel needs. The less, the longer the stretches it gets.
enum class Needs : uint8_t {
  items,     ///< Segments as they are; a unit is a row.
  rows,      ///< Segments are merged where the layout has no gaps.
  elements,  ///< That too, and a unit is an element wherever all operands lie alike in memory.
};

/// A kernel's ragged operands, seen as contiguous arrays of A whatever their dtype and strides.
///
/// An operand that already is such an array is used in place. Any other passes through a small
/// buffer for each thread, a chunk at a time, so that kernels are written and compiled once for the
/// 16-bit types and every layout, and round once, on the way out. So does an output that is
/// streamed.
template <class A>
class RowIO {
 public:
  /// RowIO are numbered in the order of `names`. A kernel that works in blocks of its own gives
  /// their `chunk_rows`. Its outputs are never streamed. One that rereads them says
  /// `never_streams`.
  RowIO(const KernelSetup& setup, const std::vector<const char*>& names, Needs needs,
        int64_t chunk_rows = 0, bool never_streams = false);

  /// Before each launch.
  void bind(const Launch& launch);

  const Segments& segments(size_t port = 0) const { return io_[port].segments; }
  /// Elements in one unit.
  int64_t unit_width(size_t port = 0) const { return io_[port].unit_width; }
  bool in_place(size_t port) const { return io_[port].in_place; }
  /// Whether the operands come from memory, on a CPU whose own prefetcher gives twice the rate of
  /// ours if they are read in order.
  bool needs_ordered_reads() const { return ordered_reads_; }
  bool folds_streams() const { return folds_streams_; }

  Schedule schedule(Cost cost) const { return {segments(), cost, threads_}; }
  /// For a kernel that needs only elements, and spends `element_ns` on each.
  Schedule schedule_elements(double element_ns) const {
    return schedule(
        {.unit_ns = element_ns * static_cast<double>(std::max<int64_t>(unit_width(), 1)),
         .units_per_row = units_per_row_});
  }

  /// Calls `visit(chunk)` for consecutive chunks of `piece`. An empty piece has none.
  template <class Visit>
  [[gnu::always_inline]] void for_each_chunk(const Piece& piece, const Visit& visit) const {
    for (int64_t begin = piece.begin; begin < piece.end;) {
      const int64_t end = begin + std::min(chunk_units_, piece.end - begin);
      visit(Piece{piece.segment, begin, end, false});
      begin = end;
    }
  }

  // `place` is where a chunk goes within the buffer, in units, for kernels that gather several.
  const A* read(size_t port, int part, const Piece& chunk, int64_t place = 0) const {
    return modify(port, part, chunk, place);
  }
  /// For an update in place, which must then be committed.
  A* modify(size_t port, int part, const Piece& chunk, int64_t place = 0) const {
    A* elements = target(port, part, chunk, place);
    if (!in_place(port)) stage_in(io_[port], part, chunk, elements);
    return elements;
  }
  /// Where to put results. They must then be committed.
  A* target(size_t port, int part, const Piece& chunk, int64_t place = 0) const {
    const Port& own = io_[port];
    if (own.in_place)
      return own.segments.template data<A>(chunk.segment) + chunk.begin * own.unit_width;
    return own.buffers[part] + place * own.unit_width;
  }
  /// Where the kernel may itself stream a whole piece of an output, or null. That keeps memory
  /// busier than the bursts from a buffer do.
  A* streamed_target(size_t port, const Piece& piece) const {
    const Port& own = io_[port];
    if (own.stores != Stores::streaming || own.dtype != kDTypeOf<A>) return nullptr;
    return own.segments.template data<A>(piece.segment) + piece.begin * own.unit_width;
  }
  /// The same, but null unless each `width` elements of it are whole cache lines. Parts of a line
  /// cannot be streamed.
  A* streamed_lines(size_t port, const Piece& piece, int64_t width) const {
    A* target = streamed_target(port, piece);
    const bool whole =
        width % kLineElements<A> == 0 && reinterpret_cast<uintptr_t>(target) % kLineBytes == 0;
    return whole ? target : nullptr;
  }

  /// `results` need not be the target, and are then copied.
  void commit(size_t port, int part, const Piece& chunk, const A* results) const {
    if (!in_place(port) || results != target(port, part, chunk))
      stage_out(io_[port], part, chunk, results);
  }

 private:
  struct Port {
    size_t operand;
    DType dtype;
    int64_t width;
    Stores stores;
    Scratch<A> buffers;
    /// For an operand of another type that is also strided or streamed: its rows, between the
    /// steps.
    Scratch<std::byte> raw;
    Segments segments{};
    int64_t unit_width = 0;
    bool in_place = true;
  };

  bool all_lie_alike() const;
  static void stage_in(const Port& port, int part, const Piece& chunk, A* to);
  void stage_out(const Port& port, int part, const Piece& chunk, const A* from) const;

  Needs needs_;
  Threads threads_;
  bool ordered_reads_;
  bool folds_streams_;
  int64_t chunk_bytes_ = 0;
  int64_t chunk_rows_ = 0;
  int64_t chunk_units_ = 0;
  int64_t units_per_row_ = 1;
  std::vector<Port> io_;
};

extern template class RowIO<float>;
extern template class RowIO<double>;

}  // namespace jagbench::cpu
