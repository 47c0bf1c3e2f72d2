#pragma once

#include <algorithm>
#include <bit>

#include "impl/kernels/cuda/launch.cuh"
#include "impl/kernels/cuda/pack.cuh"
#include "impl/kernels/gpu_limits.h"

// The schedule of kernels that slide a window along each item's rows. Items lie end to end on a
// path, which is cut into runs of equal length. A thread goes through one run in order, in one pack
// of columns, and so can keep the rows before it and the columns' weights in registers.
namespace jagbench::cuda {

/// `rows` rows, and at least one, from row `begin` of a segment that has `length`.
struct Stretch {
  int64_t segment;
  int64_t begin;
  int64_t length;
  int rows;
};

/// A worker is some lanes across a strip of columns, and takes one run. A block's runs are a tile.
/// Each tile has a block for every strip in every pass, which is whatever the kernel makes of it.
template <class T>
struct RowRuns {
  static constexpr int kThreads = 128;
  /// What starting an item costs, in rows.
  static constexpr int kItemRows = 4;

  int64_t run;
  int64_t width;
  int64_t tiles;
  unsigned strips;
  unsigned passes;
  int lane_bits;

  int64_t blocks() const { return tiles * strips * passes; }
  __host__ JAGBENCH_DEVICE int workers() const { return kThreads >> lane_bits; }
  __host__ JAGBENCH_DEVICE int strip_width() const { return kPackOf<T> << lane_bits; }

  JAGBENCH_DEVICE int64_t strip() const { return blockIdx.x % strips; }
  JAGBENCH_DEVICE int64_t pass() const { return blockIdx.x / strips % passes; }
  JAGBENCH_DEVICE int64_t tile() const { return blockIdx.x / strips / passes; }
  /// This thread's first column, and how many it has.
  JAGBENCH_DEVICE int64_t column() const {
    return strip() * strip_width() + (thread_index() & ((1 << lane_bits) - 1)) * kPackOf<T>;
  }
  JAGBENCH_DEVICE int columns() const { return count_before<kPackOf<T>>(column(), width); }

  /// Calls `use(stretch)` on each item's part of this thread's run.
  template <class Use>
  JAGBENCH_DEVICE void for_each_stretch(const Rows& rows, Use use) const {
    if (columns() == 0) return;
    const int64_t start = (tile() * workers() + (thread_index() >> lane_bits)) * run;
    const auto place_of = [&](int64_t s) { return rows.before(s) + s * kItemRows; };
    int64_t segment = last_where(0, rows.count, [&](int64_t s) { return place_of(s) <= start; });
    // Of the run's start, counted from the segment's.
    int64_t begin = start - place_of(segment);
#pragma unroll 1
    for (; segment < rows.count && begin + run > 0; ++segment) {
      const int64_t length = rows.rows(segment);
      const int64_t first = greatest<int64_t>(begin, 0);
      const int64_t end = least(begin + run, length);
      if (first < end) use(Stretch{segment, first, length, static_cast<int>(end - first)});
      begin -= length + kItemRows;
    }
  }
};

/// Chooses each launch's runs.
template <class T>
class RunPlanner {
 public:
  /// Runs grow once a launch has `blocks_a_multiprocessor`.
  RunPlanner(const KernelSetup& setup, int64_t width, int blocks_a_multiprocessor,
             int64_t passes = 1)
      : shortest_(setup.split_finely ? kFineRun : kShortestRun) {
    const int64_t packs = ceil_div(width, kPackOf<T>);
    // A whole warp on one run never diverges, unless that would leave many lanes without columns.
    int64_t lanes = std::min<int64_t>(kWarp, std::bit_ceil(static_cast<uint64_t>(packs)));
    while (lanes > kLineLanes && round_up(packs, lanes) > packs + packs / 8) lanes /= 2;
    base_ = {.run = 0,
             .width = width,
             .tiles = 0,
             .strips = static_cast<unsigned>(ceil_div(packs, lanes)),
             .passes = static_cast<unsigned>(passes),
             .lane_bits = std::countr_zero(static_cast<uint64_t>(lanes))};
    const int64_t blocks =
        int64_t{blocks_a_multiprocessor} * gpu_of(setup.allocator)->properties().multiprocessors;
    const int64_t path = path_of(setup.largest_launch.segments, setup.largest_launch.rows);
    const int64_t wanted =
        std::min(blocks / (base_.strips * passes), ceil_div(path, shortest_ * base_.workers()));
    // A thread counts its run's rows in 32 bits, which saves a third of its instructions.
    const int64_t fewest = ceil_div(path, int64_t{kMostInFilter} * base_.workers());
    base_.tiles = std::max({wanted, fewest, int64_t{1}});
  }

  /// No launch has more tiles than this.
  const RowRuns<T>& largest() const { return base_; }

  RowRuns<T> runs_for(const Segments& segments) const {
    RowRuns<T> runs = base_;
    const int64_t rows = segments.total_rows();
    const int64_t path = rows > 0 ? path_of(segments.count, rows) : 0;
    runs.run = std::max(shortest_, ceil_div(path, base_.tiles * runs.workers()));
    runs.tiles = ceil_div(path, runs.run * runs.workers());
    return runs;
  }

 private:
  /// Enough to pay for a thread's search, its weights and the rows that it reads again.
  static constexpr int64_t kShortestRun = 16;
  static constexpr int64_t kFineRun = 5;
  /// Their packs are one cache line.
  static constexpr int64_t kLineLanes = 8;

  static int64_t path_of(int64_t segments, int64_t rows) {
    return rows + segments * RowRuns<T>::kItemRows;
  }

  RowRuns<T> base_{};
  int64_t shortest_;
};

}  // namespace jagbench::cuda
