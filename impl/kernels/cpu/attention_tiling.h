#pragma once

#include "impl/kernels/cpu/attention_heads.h"
#include "impl/kernels/cpu/attention_scores.h"
#include "impl/kernels/cpu/attention_short.h"
#include "impl/kernels/cpu/gemm.h"
#include "impl/kernels/cpu/matrix_view.h"
#include "impl/kernels/cpu/tiles.h"

// Attention in tiles with a running softmax. A thread holds a block of queries, transposed, and
// passes one block of keys after another over it, so its workspace does not grow with an item.
namespace jagbench::cpu {

/// Under a block-diagonal mask, calls `visit(its queries, its keys)` for each item that has any of
/// these `rows` of the queries.
template <class Visit>
void for_each_item_in(const Segments& segments, const Piece& rows, const Visit& visit) {
  const RowSpan* blocks = segments.blocks_of(rows.segment);
  for (int64_t row = rows.begin; row < rows.end && blocks[row].end > row; row = blocks[row].end)
    visit(blocks[row], segments.key_blocks_of(rows.segment)[row]);
}

/// One of a segment's items as a segment of its own, with no mask.
inline Segments item_alone(const Segments& segments, int64_t segment, RowSpan item) {
  return {.count = 1,
          .row_bytes = segments.row_bytes,
          .base = segments.data<std::byte>(segment, item.begin),
          .uniform_rows = item.end - item.begin};
}

/// Some rows of an item, in all the heads of one group, which then share each block of keys. Its
/// queries are numbered head by head.
struct QueryBlock {
  int part;
  Piece rows;
  int64_t group;
  /// What the thread needs after the block's last keys.
  FetchQueue afterwards = {};
};

/// Keys [first, first + count) of a group and their values, as rows that the micro-kernel can read.
template <class A>
struct KeyBlock {
  int64_t first;
  int64_t count;
  const uint8_t* mask;
  const A* keys;
  int64_t key_step;
  const A* values;
  int64_t value_step;
  /// For the products with these keys to fetch.
  FetchQueue* upcoming = nullptr;

  void drop_first(int64_t dropped) {
    first += dropped;
    count -= dropped;
    mask = mask != nullptr ? mask + dropped : nullptr;
    keys += dropped * key_step;
    values += dropped * value_step;
  }
};

template <class A>
class AttentionTiling {
 public:
  static constexpr int64_t kBlockKeys = 16 * kTileRows;

  AttentionTiling(const KernelSetup& setup, const AttentionShape& shape);

  /// A launch's segments, but for those that are `left_out`, which has a byte for each or is null.
  /// `y` may be the memory of `inputs.q`.
  void forward(const AttentionInputs& inputs, const Heads& y,
               const uint8_t* left_out = nullptr) const;

  // The rest is for the backward pass, which goes over the same tiles.

  const AttentionShape& shape() const { return shape_; }
  const Tiles::Shape& tile_shape() const { return tile_shape_; }
  int64_t most_queries() const { return most_queries_; }
  int64_t queries_in(const QueryBlock& block) const {
    return block.rows.size() * shape_.heads_a_group;
  }
  double row_ns(int64_t keys) const;

  /// Calls `visit(first query, its rows in `operand`)` for each head of a block.
  template <class Visit>
  void for_each_head(const QueryBlock& block, const Heads& operand, const Visit& visit) const {
    for (int64_t head = 0; head < shape_.heads_a_group; ++head) {
      visit(head * block.rows.size(),
            operand.at(block.rows.segment, block.group * shape_.heads_a_group + head,
                       block.rows.begin));
    }
  }

  /// Leaves the block's rows of y in `results()`, and its peaks and the reciprocals of its totals
  /// in `softmax()`. `transposed_queries()` must hold the block.
  void attend(const AttentionInputs& inputs, const QueryBlock& block) const;

  /// Calls `visit(keys, first query, tile)` for each tile in which some query sees some key, with
  /// its scores computed.
  template <class Visit>
  void for_each_tile(const AttentionInputs& inputs, const QueryBlock& block,
                     const Visit& visit) const {
    const int64_t segment = block.rows.segment;
    const Sight sight = Sight::of(shape_, inputs, segment, block.rows.begin);
    const int64_t queries = queries_in(block);
    const int64_t first = sight.first_key(block.rows.begin);
    const int64_t end = sight.end_key(block.rows.end - 1);
    const int64_t step = even_block(end - first, kBlockKeys, kTileRows);
    for (int64_t key = first; key < end; key += step) {
      const int64_t count = std::min(step, end - key);
      const int64_t next = std::min(step, end - key - count);
      FetchQueue upcoming = next > 0 ? FetchQueue{} : block.afterwards;
      if (fetches_) queue_keys(inputs, segment, block.group, key + count, next, upcoming);
      KeyBlock<A> keys = load_keys(inputs, block, key, count);
      if (fetches_) keys.upcoming = &upcoming;
      for (int64_t query = 0; query < queries; query += kStripQueries) {
        KeyBlock<A> seen = keys;
        const ScoreTile<A> tile = score(inputs.q.segments, block, sight, seen, query);
        if (tile.keys > 0) visit(seen, query, tile);
      }
    }
  }

  /// Whether another item may have reached these rows of `sheets`. A block-diagonal mask gives its
  /// keys a weight of 0, which hides any finite value but not a NaN or an infinity. So results that
  /// are all finite are right, and others must be computed again, for each item alone.
  bool may_have_leaked(const Segments& keys, const Sheets<A>& sheets, int part, int64_t first,
                       int64_t rows, int64_t columns) const {
    return keys.blocks != nullptr &&
           !routines_.all_finite(sheets.row(part, first), sheets.step(), rows, columns);
  }

  const Sheets<A>& transposed_queries() const { return queries_; }
  const Sheets<A>& results() const { return results_; }
  RunningSoftmax<A> softmax(int part, int64_t query = 0) const {
    return {peaks_[part] + query, totals_[part] + query};
  }

 private:
  void forward_block(const AttentionInputs& inputs, const Heads& y, const QueryBlock& block) const;
  void forward_items_alone(const AttentionInputs& inputs, const Heads& y,
                           const QueryBlock& block) const;
  /// The block's rows of y, and what the same rows start with in the `next_group`, if that follows.
  FetchQueue needs_after(const AttentionInputs& inputs, const Heads& y, const QueryBlock& block,
                         bool next_group) const;

  KeyBlock<A> load_keys(const AttentionInputs& inputs, const QueryBlock& block, int64_t first,
                        int64_t count) const;
  static void queue_keys(const AttentionInputs& inputs, int64_t segment, int64_t group,
                         int64_t first, int64_t count, FetchQueue& upcoming);
  /// Drops the first of `keys` where a window hides them from all the tile's queries.
  ScoreTile<A> score(const Segments& queries, const QueryBlock& block, const Sight& sight,
                     KeyBlock<A>& keys, int64_t first_query) const;
  void hide_beyond_sight(const QueryBlock& block, const Sight& sight, KeyBlock<A>& keys,
                         int64_t first_query, ScoreTile<A>& tile) const;
  /// A block-diagonal mask hides keys, and spares no work.
  void hide_other_items(const Segments& queries, const QueryBlock& block, int64_t first_key,
                        int64_t first_query, ScoreTile<A>& tile) const;

  AttentionShape shape_;
  Threads threads_;
  bool fetches_;
  Gemm<A> gemm_;
  ScoreRoutines<A> routines_;
  AttentionShort short_;
  Tiles::Shape tile_shape_;
  int64_t most_queries_;
  Sheets<A> queries_;
  Sheets<A> keys_;
  Sheets<A> values_;
  Sheets<A> results_;
  Scratch<A> scores_;
  Scratch<A> peaks_;
  Scratch<A> totals_;
  Scratch<A> visible_;
};

extern template class AttentionTiling<float>;
extern template class AttentionTiling<double>;

}  // namespace jagbench::cpu
