#pragma once

#include "impl/kernels/cpu/indices.h"
#include "impl/kernels/cpu/matrix_view.h"
#include "impl/ops/attention.h"

// What the kernels of attention take: its sizes, and its operands as heads.
namespace jagbench::cpu {

struct AttentionShape {
  int64_t heads;
  int64_t groups;
  int64_t head_size;
  int64_t value_size;
  bool causal;
  double scale;
  /// Of any segment.
  Extent largest;
  int64_t window = kNoWindow;
  int64_t heads_a_group = heads / groups;
};

/// Of an `attention` or a `paged_attention` problem.
AttentionShape attention_shape(const KernelSetup& setup);

/// Where the rows of each segment lie in a cache of pages.
struct PageTable {
  const Segments& pages;
  int64_t page_count;
  int64_t page_rows;

  int64_t row_in_cache(int64_t segment, int64_t row) const {
    const int64_t page = Indices(pages, segment)[row / page_rows];
    return (is_within(page, page_count) ? page : 0) * page_rows + row % page_rows;
  }
};

/// A ragged operand whose rows hold heads.
struct Heads {
  const Segments& segments;
  DType dtype;
  int64_t head_size;
  int64_t first_head = 0;
  /// If there is one, the segments' `base` is the cache.
  const PageTable* table = nullptr;

  /// With pages, `row` must exist, and the view ends with its page.
  MatrixView at(int64_t segment, int64_t head, int64_t row = 0) const {
    if (table == nullptr)
      return view_of(segments, segment, dtype, first_head + head, head_size).at(row);
    const MatrixView cache{segments.base, dtype, segments.row_bytes / size_of(dtype)};
    return cache.at(table->row_in_cache(segment, row), (first_head + head) * head_size);
  }

  /// Calls `visit(view, place, rows)` for the evenly spaced runs that make up `count` rows from
  /// `first`. `place` counts the rows before the run.
  template <class Visit>
  void for_each_run(int64_t segment, int64_t head, int64_t first, int64_t count,
                    const Visit& visit) const {
    for (int64_t place = 0, rows = 0; place < count; place += rows) {
      rows = count - place;
      if (table != nullptr)
        rows = std::min(rows, table->page_rows - (first + place) % table->page_rows);
      visit(at(segment, head, first + place), place, rows);
    }
  }

  /// The same heads of other rows.
  Heads in(const Segments& rows) const { return {rows, dtype, head_size, first_head}; }
};

struct AttentionInputs {
  Heads q;
  Heads k;
  Heads v;
};

/// Which keys of a segment each of its rows sees: up to `window` of those before `row + lead`.
struct Sight {
  int64_t keys;
  int64_t lead;
  int64_t window;

  /// For the rows from `first_row` on.
  static Sight of(const AttentionShape& shape, const AttentionInputs& inputs, int64_t segment,
                  int64_t first_row = 0) {
    const Segments& q = inputs.q.segments;
    const Segments& k = inputs.k.segments;
    // Where a bin's items have other keys than queries, no one diagonal bounds them all.
    if (!shape.causal || q.key_blocks != q.blocks)
      return {k.rows(segment), k.rows(segment), kNoWindow};
    // The ends that are aligned are those of the real rows. Blocks of padding alone follow the
    // padded diagonal, as they do in a dense kernel.
    const int64_t queries = q.real_rows(segment);
    const int64_t more_keys = first_row > 0 && first_row >= queries
                                  ? k.rows(segment) - q.rows(segment)
                                  : k.real_rows(segment) - queries;
    return {k.rows(segment), 1 + more_keys, shape.window};
  }

  int64_t first_key(int64_t row) const { return end_key(row - window); }
  int64_t end_key(int64_t row) const { return std::clamp<int64_t>(row + lead, 0, keys); }
};

/// Keys [first, end).
struct KeySpan {
  int64_t first;
  int64_t end;
};

/// What a row sees under a block-diagonal mask.
inline KeySpan keys_in_bin(const AttentionShape& shape, const Segments& queries, int64_t segment,
                           int64_t row) {
  const RowSpan keys = *queries.key_blocks_of(segment, row);
  const int64_t rows_after = std::max<int64_t>(queries.blocks_of(segment, row)->end - 1 - row, 0);
  const int64_t end = keys.end - (shape.causal ? rows_after : 0);
  return {std::max<int64_t>(keys.begin, end - shape.window), end};
}

}  // namespace jagbench::cpu
