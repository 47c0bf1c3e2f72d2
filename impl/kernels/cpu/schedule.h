#pragma once

#include <cstdint>

#include "impl/kernels/cpu/parallel.h"
#include "impl/kernels/segments.h"

namespace jagbench::cpu {

/// Rough costs. Only their ratio and their order of magnitude matter.
struct Cost {
  double unit_ns;
  /// The unit of splitting is a row, unless a kernel that ignores rows divides them further.
  int64_t units_per_row = 1;
  double segment_ns = 10;
  /// How many times the usual work a lone item must be before splitting it pays, where partial
  /// results have to cross between cores.
  double split_penalty = 1;
};

/// Units [begin, end) of one segment.
struct Piece {
  int64_t segment;
  int64_t begin;
  int64_t end;
  bool whole;

  int64_t size() const { return end - begin; }
};

/// Shares a launch among threads by cost. Segments and their rows are laid on one line and cut into
/// equal parts, so one huge item and a million tiny ones balance alike. Each thread finds its own
/// cuts by binary search; nothing is stored.
class Schedule {
 public:
  /// `segments` must outlive the schedule.
  Schedule(const Segments& segments, const Cost& cost, const Threads& threads)
      : segments_(segments), cost_(cost), threads_(threads) {
    parts_ = parts_for(
        threads, cost_before(segments.count) / (segments.count == 1 ? cost.split_penalty : 1));
  }

  int parts() const { return parts_; }

  /// Visits a part's pieces in order. Every segment, even an empty one, is in some part. Only a
  /// part's first and last pieces can be less than whole.
  template <class Visit>
  [[gnu::always_inline]] void for_each_piece(int part, const Visit& visit) const {
    const Cut first = part == 0 ? Cut{0, 0} : cut(part);
    const Cut last = part + 1 == parts_ ? Cut{segments_.count, 0} : cut(part + 1);
    if (first == last) return;
    const int64_t stop = last.segment + (last.unit > 0 ? 1 : 0);
    for (int64_t segment = first.segment; segment < stop; ++segment) {
      const int64_t all = units(segment);
      const int64_t begin = segment == first.segment ? first.unit : 0;
      const int64_t end = segment == last.segment ? last.unit : all;
      visit(Piece{segment, begin, end, end - begin == all});
    }
  }

  /// Calls `visit(part, piece)` for every piece, the parts in parallel.
  template <class Visit>
  void run(const Visit& visit) const {
    for_each_part(threads_, parts_, [&](int part) {
      for_each_piece(part, [&](const Piece& piece) { visit(part, piece); });
    });
  }

 private:
  /// `unit` is 0 or inside the segment, never its end, so that a position has one name.
  struct Cut {
    int64_t segment;
    int64_t unit;
    bool operator==(const Cut&) const = default;
  };

  int64_t units(int64_t segment) const { return segments_.rows(segment) * cost_.units_per_row; }
  double cost_before(int64_t segment) const {
    return static_cast<double>(segments_.rows_before(segment) * cost_.units_per_row) *
               cost_.unit_ns +
           static_cast<double>(segment) * cost_.segment_ns;
  }
  /// Where `part` begins.
  Cut cut(int part) const;

  const Segments& segments_;
  Cost cost_;
  Threads threads_;
  int parts_;
};

}  // namespace jagbench::cpu
