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

AttentionShape attention_shape(const KernelSetup& setup) {
  const Problem& problem = setup.problem;
  const Dims& q = problem.input("q").shape;
  // Keys and values have the same groups, in the last dim but one.
  const Dims& v = problem.inputs[2].shape;
  Extent largest = problem.largest_extent();
  if (const LaunchLimits& bins = setup.largest_launch; bins.shared_segments && bins.segments > 0)
    largest.width = bins.padded_widths / bins.segments;
  return {q[0],
          v[v.rank() - 2],
          q[1],
          v[v.rank() - 1],
          problem.param<bool>("causal"),
          scale_of_scores(problem),
          largest,
          window_of(problem)};
}

template <class A>
AttentionTiling<A>::AttentionTiling(const KernelSetup& setup, const AttentionShape& shape)
    : shape_(shape),
      threads_(setup.threads),
      fetches_(!stays_in_l2(setup)),
      gemm_(gemm_routines().of<A>()),
      routines_(score_routines().of<A>()),
      short_(setup, shape),
      tile_shape_(tile_shape_for(shape)),
      most_queries_(std::min(tile_shape_.most_rows, shape.largest.rows) * shape.heads_a_group),
      queries_(setup.allocator, threads_.count, shape.head_size, most_queries_),
      keys_(setup.allocator, threads_.count, std::min(kBlockKeys, shape.largest.width),
            shape.head_size),
      values_(setup.allocator, threads_.count, std::min(kBlockKeys, shape.largest.width),
              shape.value_size),
      // The backward pass goes on to sum grad_q there.
      results_(setup.allocator, threads_.count, most_queries_,
               std::max(shape.head_size, shape.value_size)),
      scores_(setup.allocator, threads_.count,
              std::min(kBlockKeys, shape.largest.width) * kStripQueries),
      peaks_(setup.allocator, threads_.count, most_queries_),
      totals_(setup.allocator, threads_.count, most_queries_),
      visible_(setup.allocator, threads_.count, 2 * kStripQueries) {}

template <class A>
double AttentionTiling<A>::row_ns(int64_t keys) const {
  // Short items pay mostly for moving their rows, and the softmax costs about 8 columns.
  return kMultiplyAddNs *
         static_cast<double>(shape_.heads * (shape_.head_size + shape_.value_size + 16)) *
         static_cast<double>(std::min(shape_.causal ? keys / 2 : keys, shape_.window) + 16);
}

template <class A>
void AttentionTiling<A>::forward(const AttentionInputs& inputs, const Heads& y,
                                 const uint8_t* left_out) const {
  if (shape_.heads == 0) return;
  const auto is_left_out = [=](int64_t segment) {
    return left_out != nullptr && left_out[segment] != 0;
  };
  const Tiles tiles(inputs.q.segments, tile_shape_, threads_, [&](int64_t segment) {
    return is_left_out(segment) ? 0 : row_ns(inputs.k.segments.rows(segment));
  });
  tiles.run([&](int part, const Piece& rows, int64_t first_group, int64_t end_group) {
    if (is_left_out(rows.segment)) return;
    if (short_.suits(inputs, rows))
      first_group = short_.run(inputs, y, part, rows.segment, first_group, end_group);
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
  if (shape_.heads_a_group == 1) {
    const MatrixView head = inputs.q.at(block.rows.segment, block.group, block.rows.begin);
    queries_.load(part, head.transposed(), size, rows);
  } else {
    queries_.clear_last_lines(part, 0, size, queries_in(block));
    for_each_head(block, inputs.q, [&](int64_t query, const MatrixView& head) {
      load_block(head.transposed(), size, rows, queries_.row(part) + query, queries_.step());
    });
  }
  attend(inputs, block);
  if (may_have_leaked(inputs.k.segments, results_, part, 0, queries_in(block), shape_.value_size))
    return forward_items_alone(inputs, y, block);
  for_each_head(block, y, [&](int64_t query, const MatrixView& head) {
    store_block(results_.row(part, query), results_.step(), rows, shape_.value_size, head);
  });
}

template <class A>
void AttentionTiling<A>::forward_items_alone(const AttentionInputs& inputs, const Heads& y,
                                             const QueryBlock& block) const {
  const Piece& rows = block.rows;
  for_each_item_in(inputs.q.segments, rows, [&](RowSpan item, RowSpan keys) {
    const Segments q = item_alone(inputs.q.segments, rows.segment, item);
    const Segments k = item_alone(inputs.k.segments, rows.segment, keys);
    const Segments v = item_alone(inputs.v.segments, rows.segment, keys);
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

  FetchQueue needs;
  y.at(rows.segment, head, rows.begin)
      .queue(rows.size(), shape_.value_size * shape_.heads_a_group, needs);
  if (!next_group) return needs;
  inputs.q.at(rows.segment, head + shape_.heads_a_group, rows.begin)
      .queue(rows.size(), shape_.head_size * shape_.heads_a_group, needs);
  const Sight sight = Sight::of(shape_, inputs, rows.segment, rows.begin);
  const int64_t first = sight.first_key(rows.begin);
  queue_keys(inputs, rows.segment, block.group + 1, first, std::min(kBlockKeys, sight.keys - first),
             needs);
  return needs;
}

template <class A>
void AttentionTiling<A>::queue_keys(const AttentionInputs& inputs, int64_t segment, int64_t group,
                                    int64_t first, int64_t count, FetchQueue& upcoming) {
  for (const Heads* operand : {&inputs.k, &inputs.v}) {
    operand->for_each_run(segment, group, first, count,
                          [&](const MatrixView& run, int64_t /*place*/, int64_t rows) {
                            run.queue(rows, operand->head_size, upcoming);
                          });
  }
}

template <class A>
void AttentionTiling<A>::attend(const AttentionInputs& inputs, const QueryBlock& block) const {
  const int part = block.part;
  const int64_t size = shape_.value_size;
  const int64_t queries = queries_in(block);
  // Without a window, every query's first tile is that of the first keys, and overwrites its
  // result.
  const bool windowed = shape_.window != kNoWindow;
  if (windowed) std::fill_n(results_.row(part), queries * results_.step(), 0);
  A* totals = totals_[part];
  // A finite start, so that no step takes -inf from -inf.
  std::fill_n(peaks_[part], round_up(queries, kLineElements<A>), std::numeric_limits<A>::lowest());
  std::fill_n(totals, round_up(queries, kLineElements<A>), 0);
  for_each_tile(inputs, block,
                [&](const KeyBlock<A>& keys, int64_t query, const ScoreTile<A>& tile) {
                  A decay[kStripQueries];
                  A* results = results_.row(part, query);
                  routines_.weigh(tile, softmax(part, query), decay);
                  const bool accumulate = windowed || keys.first > 0;
                  if (accumulate)
                    routines_.scale_rows(results, results_.step(), tile.queries, size, decay);
                  gemm_.multiply(tile.scores, 1, tile.queries,
                                 {.right = keys.values,
                                  .right_step = keys.value_step,
                                  .depth = tile.keys,
                                  .columns = size,
                                  .accumulate = accumulate,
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
KeyBlock<A> AttentionTiling<A>::load_keys(const AttentionInputs& inputs, const QueryBlock& block,
                                          int64_t first, int64_t count) const {
  const int64_t segment = block.rows.segment;
  const uint8_t* mask = inputs.k.segments.mask_of(segment, first);
  // A copy lies better in the cache, which pays once several strips read it. And padding must
  // become zeros, since a weight of 0 times a NaN would still spoil the sum.
  const bool copy = queries_in(block) > kStripQueries || inputs.k.table != nullptr ||
                    inputs.k.segments.real_rows(segment, first, first + count) < count;
  const auto rows_of = [&](const Heads& operand, const Sheets<A>& sheets) {
    const MatrixView view = operand.at(segment, block.group, first);
    if (!copy && operand.head_size % kLineElements<A> == 0 && view.has_plain_rows<A>()) return view;
    operand.for_each_run(segment, block.group, first, count,
                         [&](const MatrixView& run, int64_t place, int64_t rows) {
                           sheets.load(block.part, run, rows, operand.head_size, place, mask);
                         });
    return view_of(sheets.row(block.part), sheets.step());
  };
  const MatrixView keys = rows_of(inputs.k, keys_);
  const MatrixView values = rows_of(inputs.v, values_);
  return {first,          count, mask, keys.elements<A>(), keys.row_step, values.elements<A>(),
          values.row_step};
}

template <class A>
ScoreTile<A> AttentionTiling<A>::score(const Segments& queries, const QueryBlock& block,
                                       const Sight& sight, KeyBlock<A>& keys,
                                       int64_t first_query) const {
  const int part = block.part;
  ScoreTile<A> tile{scores_[part],
                    keys.count,
                    std::min(kStripQueries, queries_in(block) - first_query),
                    static_cast<A>(shape_.scale),
                    keys.mask,
                    nullptr};
  if (sight.end_key(block.rows.begin) < keys.first + keys.count ||
      sight.first_key(block.rows.end - 1) > keys.first)
    hide_beyond_sight(block, sight, keys, first_query, tile);
  if (queries.blocks != nullptr) hide_other_items(queries, block, keys.first, first_query, tile);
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
void AttentionTiling<A>::hide_beyond_sight(const QueryBlock& block, const Sight& sight,
                                           KeyBlock<A>& keys, int64_t first_query,
                                           ScoreTile<A>& tile) const {
  const auto in_block = [&](int64_t key) {
    return std::clamp<int64_t>(key - keys.first, 0, keys.count);
  };
  const int64_t first_row = block.rows.begin + first_query % block.rows.size();
  // A strip that runs on into another head starts again at the block's first row.
  const bool wraps = first_row + tile.queries > block.rows.end;
  const int64_t last_row = wraps ? block.rows.end - 1 : first_row + tile.queries - 1;
  keys.drop_first(in_block(sight.first_key(wraps ? block.rows.begin : first_row)));
  tile.keys = in_block(sight.end_key(last_row));
  tile.key_mask = keys.mask;
  A* visible = visible_[block.part];
  A* hidden_first = visible + kStripQueries;
  std::fill_n(visible, 2 * kStripQueries, 0);
  for (int64_t i = 0, row = first_row; i < tile.queries; ++i) {
    visible[i] = static_cast<A>(in_block(sight.end_key(row)));
    hidden_first[i] = static_cast<A>(in_block(sight.first_key(row)));
    row = row + 1 < block.rows.end ? row + 1 : block.rows.begin;
  }
  tile.visible = visible;
  if (sight.first_key(last_row) > keys.first) tile.hidden_first = hidden_first;
}

template <class A>
void AttentionTiling<A>::hide_other_items(const Segments& queries, const QueryBlock& block,
                                          int64_t first_key, int64_t first_query,
                                          ScoreTile<A>& tile) const {
  A* visible = visible_[block.part];
  A* hidden_first = visible + kStripQueries;
  std::fill_n(visible, 2 * kStripQueries, 0);
  const auto in_tile = [&](int64_t key) {
    return static_cast<A>(std::clamp<int64_t>(key - first_key, 0, tile.keys));
  };
  int64_t row = block.rows.begin + first_query % block.rows.size();
  for (int64_t i = 0; i < tile.queries; ++i) {
    const KeySpan seen = keys_in_bin(shape_, queries, block.rows.segment, row);
    visible[i] = in_tile(seen.end);
    hidden_first[i] = in_tile(seen.first);
    row = row + 1 < block.rows.end ? row + 1 : block.rows.begin;
  }
  tile.visible = visible;
  tile.hidden_first = hidden_first;
}

template class AttentionTiling<float>;
template class AttentionTiling<double>;

}  // namespace jagbench::cpu
