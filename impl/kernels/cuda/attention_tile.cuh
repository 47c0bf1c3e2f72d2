#pragma once

#include <type_traits>

#include "impl/kernels/cuda/attention_launches.h"
#include "impl/kernels/cuda/chunks.cuh"
#include "impl/kernels/cuda/lanes.cuh"

// The rows that a block of an attention kernel keeps, and which rows of the other side they see.
namespace jagbench::cuda {

/// Rows of one head. With 32 bits for both factors, finding a row is one instruction.
template <class T>
struct HeadRows {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;

  T* first;
  uint32_t row_bytes;

  JAGBENCH_DEVICE HeadRows(const Rows& rows, int64_t segment, int column)
      : first(rows.data<T>(segment) + column), row_bytes(static_cast<uint32_t>(rows.row_bytes)) {}

  JAGBENCH_DEVICE T* operator()(int row, int column = 0) const {
    return in_slot(static_cast<uint32_t>(row), column);
  }
  /// For a cache, which may have more rows than an item.
  JAGBENCH_DEVICE T* in_slot(uint64_t row, int column = 0) const {
    return reinterpret_cast<T*>(reinterpret_cast<Byte*>(first + column) + row * row_bytes);
  }
};

/// The numbers that a launch's tiles of `kCount` indices may have, and what a block divides by to
/// find its own.
template <int kCount>
struct TileNumbers {
  int64_t count;
  /// Of a launch that has no offsets.
  Denominator in_segment;
  /// The heads that a row has in a group.
  Denominator heads;

  TileNumbers(const Segments& rows, int heads_in_row)
      : count(Chunks<kCount>{heads_in_row}.count(rows)),
        in_segment(Chunks<kCount>{heads_in_row}.in_each(rows.uniform_rows)),
        heads(heads_in_row) {}
};

/// Some queries or keys of one group of one segment. The tile has an index for each head of each
/// row, so the heads of a group share one reading of its keys, and one query can fill a tile.
struct Tile {
  int64_t segment;
  int group;
  /// The heads that a row has in the group.
  int heads;
  int first_row;
  int first_head;
  /// Of its indices. 0 for a spare block.
  int count;

  /// `heads` are those of `numbers`, given again since for keys they are a constant.
  template <int kCount>
  static JAGBENCH_DEVICE Tile of(const Rows& rows, const TileNumbers<kCount>& numbers, int heads,
                                 int64_t number, int group) {
    const Chunk chunk = Chunks<kCount>{heads}.find(rows, number, 0, rows.count, numbers.in_segment);
    const int64_t row = heads == 1 ? chunk.first : chunk.first / numbers.heads;
    return {chunk.segment,
            group,
            heads,
            static_cast<int>(row),
            static_cast<int>(chunk.first - row * heads),
            chunk.count};
  }

  JAGBENCH_DEVICE int row(int index) const {
    return first_row + static_cast<int>(static_cast<unsigned>(first_head + index) /
                                        static_cast<unsigned>(heads));
  }
  /// Counted through all the groups.
  JAGBENCH_DEVICE int head(int index) const {
    return group * heads + first_head + index - (row(index) - first_row) * heads;
  }

  /// A function from an index and a column to their place, in an operand whose heads have `size`.
  template <class T>
  JAGBENCH_DEVICE auto in(const Rows& operand, int size) const {
    return [*this, size, rows = HeadRows<T>(operand, segment, 0)](int index, int column = 0) {
      return rows(row(index), head(index) * size + column);
    };
  }

  /// For a tile of `queries`.
  JAGBENCH_DEVICE Statistic& statistic(const Statistics& all, const Rows& queries,
                                       int index) const {
    return at(all.values, head(index) * all.queries + queries.before(segment) + row(index));
  }
};

JAGBENCH_DEVICE RowSpan overlap(RowSpan a, RowSpan b) {
  return {greatest(a.begin, b.begin), least(a.end, b.end)};
}

/// A segment's rows with its padding, and without.
struct Length {
  int rows;
  int real;

  /// It takes the whole warp, which searches the mask 32 ways at a step.
  static JAGBENCH_DEVICE Length of(const Rows& operand, int64_t segment) {
    const int rows = static_cast<int>(operand.rows(segment));
    const uint8_t* mask = operand.mask_of(segment);
    int low = mask != nullptr ? 0 : rows;
    for (int high = rows; low < high;) {
      const int step = (high - low + kWarp - 1) / kWarp;
      const int row = low + lane_index() * step;
      const int real = __popc(ballot(row < high && is_real(mask, row)));
      high = least(high, low + real * step);
      if (real > 0) low += (real - 1) * step + 1;
    }
    return {rows, low};
  }
};

/// Which rows of the other side each row of a segment sees. For every mask they are one run.
class Sight {
 public:
  /// `mask` is the launch's, and `queries_before` are in its earlier segments.
  JAGBENCH_DEVICE Sight(Side side, const Heads& heads, Length own, Length other, BlockMask mask,
                        int64_t queries_before)
      : side_(side), own_(own), other_(other), has_window_(heads.window > 0), mask_(mask) {
    constexpr int kFar = 2 * kMostAttentionRows;
    const int reach = has_window_ ? heads.window : kFar;
    band_ = !heads.causal        ? RowSpan{-kFar, kFar}
            : side == Side::keys ? RowSpan{0, reach}
                                 : RowSpan{1 - reach, 1};
    if (mask.blocks != nullptr)
      mask_ = {mask.blocks + queries_before, mask.key_blocks + queries_before};
  }

  JAGBENCH_DEVICE int real_others() const { return other_.real; }

  /// They are all real. The run may end before it begins.
  JAGBENCH_DEVICE RowSpan seen_by(int row) const {
    RowSpan own{0, own_.real};
    RowSpan other{0, other_.real};
    if (mask_.blocks != nullptr && side_ == Side::queries) {
      own = at(mask_.blocks, row);
      other = at(mask_.key_blocks, row);
    } else if (mask_.blocks != nullptr) {
      if (other_.real == 0) return {};
      const auto has_begun = [&](int64_t query) {
        return at(mask_.key_blocks, query).begin <= row;
      };
      const int64_t query = is_square() ? row : last_where(0, other_.real, has_begun);
      own = at(mask_.key_blocks, query);
      other = at(mask_.blocks, query);
      if (row < own.begin || row >= own.end) return {};
    }
    // An item's last query is level with its last key.
    const int level = row + other.end - own.end;
    return overlap(other, {level + band_.begin, level + band_.end});
  }

  /// The rows that are computed for a tile: all that it sees, and those that only padding or a
  /// block-diagonal mask hides. Skipping those would make them look free.
  JAGBENCH_DEVICE RowSpan computed_for(const Tile& tile) const {
    const RowSpan all{0, other_.rows};
    if (!is_square()) return all;
    const int shift = other_.real - own_.real;
    // A window is as wide wherever it lies, so it needs no allowance for the padding.
    const int padded_shift = has_window_ ? shift : other_.rows - own_.rows;
    return overlap(all, {tile.first_row + least(shift, padded_shift) + band_.begin,
                         tile.row(tile.count - 1) + greatest(shift, padded_shift) + band_.end});
  }

 private:
  /// Whether the blocks of the mask, if there are any, lie on its diagonal.
  JAGBENCH_DEVICE bool is_square() const { return mask_.blocks == mask_.key_blocks; }

  Side side_;
  Length own_;
  Length other_;
  bool has_window_;
  BlockMask mask_;
  /// What a row sees, counted from the other side's row that is level with it.
  RowSpan band_{};
};

}  // namespace jagbench::cuda
