#pragma once

#include <atomic>
#include <cmath>

#include "impl/kernels/cpu/schedule.h"

// Schedules for kernels that are bound by arithmetic. Threads take work as they come free, so that
// rows may differ in cost, and a core that is slowed does not hold up the rest.
namespace jagbench::cpu {

/// Calls `visit(part, task)` for each of `tasks` tasks.
template <class Visit>
void for_each_task(const Threads& threads, int parts, int64_t tasks, const Visit& visit) {
  std::atomic<int64_t> next = 0;
  for_each_part(threads, static_cast<int>(std::clamp<int64_t>(tasks, 1, parts)), [&](int part) {
    for (int64_t task = 0; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;)
      visit(part, task);
  });
}

/// Calls `visit(run, place)` for the runs of rows [first, first + count), numbered through all
/// segments, that lie in one segment each. `place` counts the rows before the run.
template <class Visit>
void for_each_run_of_rows(const Segments& segments, int64_t first, int64_t count,
                          const Visit& visit) {
  int64_t segment = segments.segment_of_row(first);
  int64_t row = first - segments.rows_before(segment);
  for (int64_t place = 0; place < count; ++segment, row = 0) {
    const int64_t rows = std::min(segments.rows(segment) - row, count - place);
    if (rows > 0) visit(Piece{segment, row, row + rows, false}, place);
    place += rows;
  }
}

/// The rows in each of the fewest even blocks, of at most `most`, that cover `rows`. `most` is a
/// multiple of `grain`, and so is the result.
inline int64_t even_block(int64_t rows, int64_t most, int64_t grain) {
  return rows <= most ? most : round_up(ceil_div(rows, ceil_div(rows, most)), grain);
}

/// Cuts segments into tiles of rows. A tile has slices that can be done apart: heads, or columns.
class Tiles {
 public:
  struct Shape {
    int64_t grain;
    int64_t most_rows;  ///< A multiple of the grain.
    int64_t slices;
  };

  /// `row_ns(segment)` is the cost of all the slices of one row. `segments` must outlive this.
  template <class RowCost>
  Tiles(const Segments& segments, const Shape& shape, const Threads& threads, const RowCost& row_ns)
      : segments_(segments), shape_(shape), threads_(threads) {
    double total = 0;
    double dearest = 0;
    int64_t longest = 0;
    for (int64_t segment = 0; segment < segments.count; ++segment) {
      const double cost = segments.rows(segment) > 0 ? row_ns(segment) : 0;
      total += cost * static_cast<double>(segments.rows(segment));
      dearest = std::max(dearest, cost);
      longest = std::max(longest, segments.rows(segment));
    }
    parts_ = parts_for(threads, total);
    // Tasks are as large as leaves the threads finishing nearly together.
    const double rows = parts_ > 1 ? total / dearest / (kTasksAPart * parts_) : HUGE_VAL;
    if (rows >= static_cast<double>(shape.most_rows)) return;
    // Whole rows are read in order, so they are sliced only if a segment would be far too large a
    // task.
    by_slices_ = 2 * rows < static_cast<double>(std::max(longest, shape.grain));
    const auto task_rows =
        static_cast<int64_t>(rows * static_cast<double>(by_slices_ ? shape.slices : 1));
    const int64_t grains =
        by_slices_ ? task_rows / shape.grain : ceil_div(std::max(task_rows, longest), shape.grain);
    shape_.most_rows = std::clamp(grains * shape.grain, shape.grain, shape.most_rows);
  }

  /// Calls `visit(part, tile, first slice, end slice)`. The last rows go first: in causal attention
  /// they cost the most.
  template <class Visit>
  void run(const Visit& visit) const {
    const int64_t rows = segments_.total_rows();
    const int64_t most = shape_.most_rows;
    const int64_t shares = by_slices_ ? shape_.slices : 1;
    const int64_t stretches = ceil_div(rows, most);
    // A task is the tiles that start in one stretch of the launch's rows.
    for_each_task(threads_, parts_, stretches * shares, [&](int part, int64_t task) {
      const int64_t first = (stretches - 1 - task / shares) * most;
      const int64_t slice = task % shares;
      for_each_run_of_rows(
          segments_, first, std::min(most, rows - first), [&](const Piece& run, int64_t /*place*/) {
            const int64_t length = segments_.rows(run.segment);
            const int64_t size = even_block(length, most, shape_.grain);
            for (int64_t begin = round_up(run.begin, size); begin < run.end; begin += size) {
              visit(part, Piece{run.segment, begin, std::min(begin + size, length), length <= size},
                    slice, by_slices_ ? slice + 1 : shape_.slices);
            }
          });
    });
  }

 private:
  static constexpr int kTasksAPart = 6;

  const Segments& segments_;
  Shape shape_;
  Threads threads_;
  int parts_;
  bool by_slices_ = false;
};

}  // namespace jagbench::cpu
