#pragma once

#include <array>
#include <cstdint>

#include "impl/kernels/cpu/scratch.h"

namespace jagbench::cpu {

/// Memory that will be wanted soon, for a loop of arithmetic to bring into L2 a little at a time.
/// A core can wait for only a dozen lines, so a burst of prefetches stalls it as loads would.
class FetchQueue {
 public:
  /// Sizes are in bytes. A block that finds no room is not fetched.
  void add(const void* first_row, int64_t row_step, int64_t rows, int64_t row_bytes) {
    if (rows <= 0 || row_bytes <= 0 || end_ == blocks_.size()) return;
    blocks_[end_++] = {reinterpret_cast<uintptr_t>(first_row), row_step, rows, row_bytes};
  }

  bool empty() const { return next_ == end_; }

  /// The next four lines, or the rest of a row.
  [[gnu::always_inline]] void fetch_some() {
    if (empty()) return;
    Block& block = blocks_[next_];
    for (int line = 0; line < 4; ++line) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array.
      __builtin_prefetch(reinterpret_cast<const void*>(block.row + static_cast<uintptr_t>(done_)),
                         0, 2);
      done_ += kLineBytes;
      if (done_ < block.row_bytes) continue;
      done_ = 0;
      block.row += static_cast<uintptr_t>(block.row_step);
      if (--block.rows == 0) ++next_;
      return;
    }
  }

 private:
  struct Block {
    uintptr_t row;
    int64_t row_step;
    int64_t rows;
    int64_t row_bytes;
  };

  std::array<Block, 4> blocks_;
  size_t next_ = 0;
  size_t end_ = 0;
  int64_t done_ = 0;  ///< Bytes of the current row.
};

}  // namespace jagbench::cpu
