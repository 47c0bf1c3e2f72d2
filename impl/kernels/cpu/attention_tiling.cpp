#include "impl/kernels/cpu/attention_tiling.h"

#include "impl/kernels/cpu/stores.h"

#include <limits>

namespace jagbench::cpu {
namespace {

/// Enough that copying the keys is a few percent of the work, and few enough to stay in L2.
constexpr int64_t kStripsABlock = 6;

Tiles::Shape tile_shape_for(const AttentionShape& shape) {
  const int64_t grain =
      std::max<int64_t>(kStripQueries / std::max<int64_t>(shape.heads_a_group, 1), 1);
  return {grain, kStripsABlock * grain, shape.groups};
}

}  // namespace

AttentionShape attention_shape(const Problem& problem) {
  const Dims& q = problem.input("q").shape;
  const auto* scale = std::get_if<double>(&problem.params.at("scale"));
  return {q[0],
          problem.input("k").shape[0],
          q[1],
          problem.param<bool>("causal"),
          scale != nullptr ? *scale : 1 / std::sqrt(static_cast<double>(q[1])),
          problem.largest_extent()};
}

template <class A>
AttentionTiling<A>::AttentionTiling(const KernelSetup& setup, const AttentionShape& shape)
    : shape_(shape),
      threads_(setup.threads),
      fetches_(!stays_in_l2(setup)),
      gemm_(gemm_routines().of<A>()),
      routines_(score_routines().of<A>()),
      tile_shape_(tile_shape_for(shape)),
      most_queries_(std::min(tile_shape_.most_rows, shape.largest.rows) * shape.heads_a_group),
      queries_(setup.allocator, threads_.count, shape.head_size, most_queries_),
      keys_(setup.allocator, threads_.count, std::min(kBlockKeys, shape.largest.width),
            shape.head_size),
      values_(setup.allocator, threads_.count, std::min(kBlockKeys, shape.largest.width),
              shape.head_size),
      results_(setup.allocator, threads_.count, most_queries_, shape.head_size),
      scores_(setup.allocator, threads_.count,
              std::min(kBlockKeys, shape.largest.width) * kStripQueries),
      peaks_(setup.allocator, threads_.count, most_queries_),
      totals_(setup.allocator, threads_.count, most_queries_),
      visible_(setup.allocator, threads_.count, 2 * kStripQueries) {}

template <class A>
double AttentionTiling<A>::row_ns(int64_t keys) const {
  // Short items pay mostly for moving their rows, and the softmax costs about 8 columns.
  return kMultiplyAddNs * 2 * static_cast<double>(shape_.heads * (shape_.head_size + 8)) *
         static_cast<double>((shape_.causal ? keys / 2 : keys) + 16);
}

template <class A>
void AttentionTiling<A>::forward(const AttentionInputs& inputs, const Heads& y) const {
  if (shape_.heads == 0) return;
  const Tiles tiles(inputs.q.segments, tile_shape_, threads_,
                    [&](int64_t segment) { return row_ns(inputs.k.segments.rows(segment)); });
  tiles.run([&](int part, const Piece& rows, int64_t first_group, int64_t end_group) {
    for (QueryBlock block{part, rows, first_group}; block.group < end_group; ++block.group) {
      if (fetches_) block.afterwards = needs_after(inputs, y, block, block.group + 1 < end_group);
      forward_block(inputs, y, block);
    }
  });
}

template <class A>
void AttentionTiling<A>::forward_block(const AttentionInputs& inputs, const Heads& y,
                                       const QueryBlock& block) const {
  const int part = block.part;
  const int64_t size = shape_.head_size;
  const int64_t rows = block.rows.size();
  queries_.clear_last_lines(part, 0, size, queries_in(block));
  for_each_head(block, inputs.q, [&](int64_t query, const MatrixView& head) {
    load_block(head.transposed(), size, rows, queries_.row(part) + query, queries_.step());
  });
  attend(inputs, block);
  if (may_have_leaked(inputs.k.segments, results_, part, 0, queries_in(block)))
    return forward_items_alone(inputs, y, block);
  for_each_head(block, y, [&](int64_t query, const MatrixView& head) {
    store_block(results_.row(part, query), results_.step(), rows, size, head);
  });
}

template <class A>
void AttentionTiling<A>::forward_items_alone(const AttentionInputs& inputs, const Heads& y,
                                             const QueryBlock& block) const {
  const Piece& rows = block.rows;
  for_each_item_in(inputs.k.segments, rows, [&](RowSpan item) {
    const Segments q = item_alone(inputs.q.segments, rows.segment, item);
    const Segments k = item_alone(inputs.k.segments, rows.segment, item);
    const Segments v = item_alone(inputs.v.segments, rows.segment, item);
    const Segments out = item_alone(y.segments, rows.segment, item);
    const Piece own{0, std::max<int64_t>(rows.begin, item.begin) - item.begin,
                    std::min<int64_t>(rows.end, item.end) - item.begin, false};
    forward_block({inputs.q.in(q), inputs.k.in(k), inputs.v.in(v)}, y.in(out),
                  {block.part, own, block.group});
  });
}

template <class A>
FetchQueue AttentionTiling<A>::needs_after(const AttentionInputs& inputs, const Heads& y,
                                           const QueryBlock& block, bool next_group) const {
  const Piece& rows = block.rows;
  const int64_t head = block.group * shape_.heads_a_group;
  const int64_t columns = shape_.head_size * shape_.heads_a_group;
  FetchQueue needs;
  y.at(rows.segment, head, rows.begin).queue(rows.size(), columns, needs);
  if (!next_group) return needs;
  inputs.q.at(rows.segment, head + shape_.heads_a_group, rows.begin)
      .queue(rows.size(), columns, needs);
  const int64_t keys = std::min(kBlockKeys, inputs.k.segments.rows(rows.segment));
  for (const Heads* operand : {&inputs.k, &inputs.v})
    operand->at(rows.segment, block.group + 1).queue(keys, shape_.head_size, needs);
  return needs;
}

template <class A>
void AttentionTiling<A>::attend(const AttentionInputs& inputs, const QueryBlock& block) const {
  const int part = block.part;
  const int64_t size = shape_.head_size;
  const int64_t queries = queries_in(block);
  A* totals = totals_[part];
  // A finite start, so that no step takes -inf from -inf.
  std::fill_n(peaks_[part], round_up(queries, kLineElements<A>), std::numeric_limits<A>::lowest());
  std::fill_n(totals, round_up(queries, kLineElements<A>), 0);
  for_each_tile(inputs, block,
                [&](const KeyBlock<A>& keys, int64_t query, const ScoreTile<A>& tile) {
                  A decay[kStripQueries];
                  A* results = results_.row(part, query);
                  routines_.weigh(tile, softmax(part, query), decay);
                  if (keys.first > 0)
                    routines_.scale_rows(results, results_.step(), tile.queries, size, decay);
                  gemm_.multiply(tile.scores, 1, tile.queries,
                                 {.right = keys.values,
                                  .right_step = keys.value_step,
                                  .depth = tile.keys,
                                  .columns = size,
                                  .accumulate = keys.first > 0,
                                  .left_step = kStripQueries,
                                  .upcoming = keys.upcoming},
                                 results, results_.step());
                });
  for (int64_t query = 0; query < queries; ++query) {
    if (totals[query] == 0) std::fill_n(results_.row(part, query), size, 0);
    totals[query] = totals[query] == 0 ? 0 : 1 / totals[query];
  }
  routines_.scale_rows(results_.row(part), results_.step(), queries, size, totals);
}

template <class A>
auto AttentionTiling<A>::sight_of(const AttentionInputs& inputs, const QueryBlock& block) const
    -> Sight {
  const int64_t segment = block.rows.segment;
  const int64_t keys = inputs.k.segments.rows(segment);
  const RowSpan* blocks = inputs.k.segments.blocks_of(segment);
  if (!shape_.causal) return {keys, keys, blocks};
  // The ends that are aligned are those of the real rows.
  return {keys, 1 + inputs.k.segments.real_rows(segment) - inputs.q.segments.real_rows(segment),
          blocks};
}

template <class A>
KeyBlock<A> AttentionTiling<A>::load_keys(const AttentionInputs& inputs, const QueryBlock& block,
                                          int64_t first, int64_t count) const {
  const int64_t segment = block.rows.segment;
  const int64_t size = shape_.head_size;
  const uint8_t* mask = inputs.k.segments.mask_of(segment, first);
  // A copy lies better in the cache, which pays once several strips read it. And padding must
  // become zeros, since a weight of 0 times a NaN would still spoil the sum.
  const bool copy = queries_in(block) > kStripQueries || size % kLineElements<A> != 0 ||
                    inputs.k.segments.real_rows(segment, first, first + count) < count;
  const auto rows_of = [&](const Heads& operand, const Sheets<A>& sheets) {
    const MatrixView rows = operand.at(segment, block.group, first);
    if (!copy && rows.has_plain_rows<A>()) return rows;
    return view_of(sheets.load(block.part, rows, count, size, 0, mask), sheets.step());
  };
  const MatrixView keys = rows_of(inputs.k, keys_);
  const MatrixView values = rows_of(inputs.v, values_);
  return {first,          count, mask, keys.elements<A>(), keys.row_step, values.elements<A>(),
          values.row_step};
}

template <class A>
ScoreTile<A> AttentionTiling<A>::score(const QueryBlock& block, const Sight& sight,
                                       const KeyBlock<A>& keys, int64_t first_query) const {
  const int part = block.part;
  ScoreTile<A> tile{scores_[part],
                    keys.count,
                    std::min(kStripQueries, queries_in(block) - first_query),
                    static_cast<A>(shape_.scale),
                    keys.mask,
                    nullptr};
  if (sight.keys_seen(block.rows.begin) < keys.first + keys.count) {
    A* visible = visible_[part];
    std::fill_n(visible, kStripQueries, 0);
    tile.keys = 0;
    for (int64_t i = 0, row = first_query % block.rows.size(); i < tile.queries; ++i) {
      const int64_t seen =
          std::min(sight.keys_seen(block.rows.begin + row) - keys.first, keys.count);
      visible[i] = static_cast<A>(seen);
      tile.keys = std::max(tile.keys, seen);
      row = row + 1 < block.rows.size() ? row + 1 : 0;
    }
    tile.visible = visible;
  }
  if (sight.blocks != nullptr) hide_other_items(block, sight, keys.first, first_query, tile);
  // Whole vectors of queries, which spares the micro-kernel a partial store.
  gemm_.multiply(keys.keys, keys.key_step, tile.keys,
                 {.right = queries_.row(part) + first_query,
                  .right_step = queries_.step(),
                  .depth = shape_.head_size,
                  .columns = round_up(tile.queries, gemm_.lanes),
                  .upcoming = keys.upcoming},
                 tile.scores, kStripQueries);
  return tile;
}

template <class A>
void AttentionTiling<A>::hide_other_items(const QueryBlock& block, const Sight& sight,
                                          int64_t first_key, int64_t first_query,
                                          ScoreTile<A>& tile) const {
  A* visible = visible_[block.part];
  A* before_block = visible + kStripQueries;
  std::fill_n(visible, 2 * kStripQueries, 0);
  const auto in_tile = [&](int64_t key) {
    return static_cast<A>(std::clamp<int64_t>(key - first_key, 0, tile.keys));
  };
  int64_t row = block.rows.begin + first_query % block.rows.size();
  for (int64_t i = 0; i < tile.queries; ++i) {
    visible[i] = in_tile(std::min<int64_t>(sight.blocks[row].end, sight.keys_seen(row)));
    before_block[i] = in_tile(sight.blocks[row].begin);
    row = row + 1 < block.rows.end ? row + 1 : block.rows.begin;
  }
  tile.visible = visible;
  tile.before_block = before_block;
}

template class AttentionTiling<float>;
template class AttentionTiling<double>;

}  // namespace jagbench::cpu
