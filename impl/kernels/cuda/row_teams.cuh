#pragma once

#include "impl/kernels/cuda/fold.cuh"

// The schedule of kernels that work across each row. All rows cost the same, so they are dealt out
// in order, whatever their items, each to a team of threads. wide_rows.cuh chooses its size.
namespace jagbench::cuda {

/// One thread's part in one row. Every thread of the warp must make the same calls.
template <class T>
struct RowTeam {
  /// Counted through the launch.
  int64_t row;
  /// 0 for a team beyond the last row, which is given that row and must write nothing.
  int64_t width;
  int lanes;

  JAGBENCH_DEVICE int lane() const { return thread_index() & (lanes - 1); }
  JAGBENCH_DEVICE bool leads() const { return width > 0 && lane() == 0; }

  template <int kCount>
  struct Cursor {
    int64_t width;
    const T* rows[kCount];

    JAGBENCH_DEVICE bool is_whole() const {
      bool whole = width % kPackOf<T> == 0;
      each<kCount>([&](int i) { whole = whole && is_aligned(rows[i]); });
      return whole;
    }

    template <class Whole>
    JAGBENCH_DEVICE Packs<T, kCount> load(Whole whole, int64_t pack) const {
      const int64_t first = pack * kPackOf<T>;
      Packs<T, kCount> loaded{};
      each<kCount>([&](int i) {
        if (rows[i] != nullptr)
          loaded.packs[i] =
              cuda::load(whole, rows[i] + first, count_before<kPackOf<T>>(first, width));
      });
      return loaded;
    }
  };

  /// Calls `use(first column, count, a pack of each of rows)` on this thread's part. A null row
  /// reads as zeros.
  template <class Use, class... Row>
  JAGBENCH_DEVICE void for_each_pack(Use use, const Row*... rows) const {
    for_each_pack(Cursor<sizeof...(rows)>{width, {rows...}}, use);
  }
  template <int kCount, class Use>
  JAGBENCH_DEVICE void for_each_pack(const Cursor<kCount>& cursor, Use use) const {
    for_each_unit(cursor, lane(), (width + kPackOf<T> - 1) / kPackOf<T>, lanes,
                  [&](int64_t pack, const Packs<T, kCount>& packs) {
                    const int64_t first = pack * kPackOf<T>;
                    use(first, count_before<kPackOf<T>>(first, width), packs);
                  });
  }
};

/// Calls `job(batch, team)` on every row.
template <class T, class Job>
struct OverRows {
  static constexpr int kThreads = 256;
  static constexpr int kResident = Job::kResident;

  Job job;
  int64_t rows;
  int64_t width;
  int lane_bits;

  template <size_t kOperands>
  JAGBENCH_DEVICE void operator()(const Batch<kOperands>& batch) const {
    const int64_t first = block_index() * (kThreads >> lane_bits);
    // Teams of several warps meet at the block's barriers, so none of them may leave.
    if (1 << lane_bits <= kWarp && first + ((thread_index() - lane_index()) >> lane_bits) >= rows)
      return;
    const int64_t row = first + (thread_index() >> lane_bits);
    job(batch, RowTeam<T>{least(row, rows - 1), row < rows ? width : 0, 1 << lane_bits});
  }
};

}  // namespace jagbench::cuda
