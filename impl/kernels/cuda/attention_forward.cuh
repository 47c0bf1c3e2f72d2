#pragma once

#include <cfloat>
#include <cmath>

#include "impl/kernels/cuda/attention_tile.cuh"

// What the forward kernels share. A block takes a tile of queries, and runs over their keys, or one
// piece of them, with a running softmax.
namespace jagbench::cuda {

/// One query's softmax so far, over the keys that one thread has.
struct RunningSoftmax {
  /// Never -inf, which could not be taken from itself.
  float peak = -FLT_MAX;
  float total = 0;

  /// Returns what all that has been summed so far must be multiplied by.
  JAGBENCH_DEVICE float raise_peak(float tile_peak, float factor) {
    const float before = peak;
    peak = fmaxf(peak, tile_peak);
    const float correction = quick_exp2((before - peak) * factor);
    total *= correction;
    return correction;
  }

  JAGBENCH_DEVICE float weight_of(float score, float factor) {
    const float weight = quick_exp2((score - peak) * factor);
    total += weight;
    return weight;
  }
};

template <int kLanes, int kCount>
JAGBENCH_DEVICE Floats<kCount> totals_across(const RunningSoftmax (&softmax)[kCount]) {
  return sum_across(Floats<kCount>::of([&](int i) { return softmax[i].total; }), kLanes);
}

/// A query that saw no key gives 0, even if a key that it could not see spoilt its sum.
JAGBENCH_DEVICE float weighted_mean(float sum, float total, float inverse_total) {
  return total == 0 ? 0 : sum * inverse_total;
}

/// Where an item's key lies among all the rows of a cache. `pages` were validated, but whatever has
/// been written to them since must not lead outside it.
JAGBENCH_DEVICE int64_t slot_of(const Paging& paging, const int64_t* pages, int key) {
  const auto size = static_cast<unsigned>(least<int64_t>(paging.page_size, kMostAttentionRows));
  const unsigned place = static_cast<unsigned>(key) / size;
  const auto page = least<uint64_t>(at(pages, place), paging.page_count - 1);
  return static_cast<int64_t>(page) * paging.page_size + (key - place * size);
}

/// A launch's keys, paged or not, and the pieces that they are cut into.
struct LaunchKeys {
  const Batch<5>& batch;
  const ForwardPlan& plan;

  JAGBENCH_DEVICE bool are_paged() const { return plan.paging.offsets != nullptr; }
  JAGBENCH_DEVICE int64_t before(int64_t segment) const {
    return are_paged() ? at(plan.paging.offsets, segment) - at(plan.paging.offsets)
                       : batch[1].before(segment);
  }
  JAGBENCH_DEVICE int count(int64_t segment) const {
    return static_cast<int>(before(segment + 1) - before(segment));
  }

  /// It takes the whole warp.
  JAGBENCH_DEVICE Sight sight(int64_t segment) const {
    const Length queries = Length::of(batch[0], segment);
    const bool is_same_mask = batch[0].mask != nullptr && batch[0].mask == batch[1].mask;
    const Length keys = are_paged()    ? Length{count(segment), count(segment)}
                        : is_same_mask ? queries
                                       : Length::of(batch[1], segment);
    return {Side::queries, plan.heads, queries, keys, plan.mask, batch[0].before(segment)};
  }

  /// 0 if it is not split.
  JAGBENCH_DEVICE int pieces_in(int64_t segment) const {
    if (plan.split.pieces == 0 || batch[0].rows(segment) > plan.split.most_queries) return 0;
    const int pieces = ((count(segment) - 1) >> plan.split.shift) + 1;
    return pieces > KeySplit::kUnsplitPieces ? pieces : 0;
  }
  /// The one tile of a segment that is split.
  JAGBENCH_DEVICE Tile tile_of(int64_t segment, int group) const {
    const int heads = plan.heads.in_group;
    return {segment, group, heads, 0, 0, static_cast<int>(batch[0].rows(segment)) * heads};
  }

  /// The piece that has a number. Its segment has no `pieces` if the number is spare.
  struct Piece {
    int64_t segment;
    int place;
    int pieces;
  };
  JAGBENCH_DEVICE Piece piece(int64_t number) const {
    const int64_t cell = number / 2;
    const bool is_first = number % 2 != 0;
    // A segment that is split holds the last key of its first cell, and the first of the others.
    const int64_t key = is_first ? ((cell + 1) << plan.split.shift) - 1 : cell << plan.split.shift;
    const int64_t segment =
        last_segment_where(0, batch[0].count, [&](int64_t s) { return before(s) <= key; });
    const int place = static_cast<int>(cell - (before(segment) >> plan.split.shift));
    const int pieces = pieces_in(segment);
    return {segment, place, is_first == (place == 0) && place < pieces ? pieces : 0};
  }
  /// Of a segment's piece at `place`, given that of its first.
  static JAGBENCH_DEVICE int64_t piece_number(int64_t first, int place) {
    return place == 0 ? first : first - 1 + int64_t{2} * place;
  }

  /// Where a piece's result for the first index of a tile is kept, in `KeySplit`.
  JAGBENCH_DEVICE int64_t first_result(int64_t piece, int group) const {
    return (piece * plan.heads.groups + group) * plan.split.most_queries * plan.heads.in_group;
  }
};

/// What one block does.
struct QueryTile : Tile {
  /// Its piece of the keys, or all that there can be.
  RowSpan share;
  /// For a piece, `LaunchKeys::first_result`. Otherwise -1.
  int64_t first_result;

  /// Tiles are taken from the last, since a causal item's last have the most work. The pieces
  /// follow.
  template <int kCount>
  static JAGBENCH_DEVICE QueryTile of(const LaunchKeys& keys, const TileNumbers<kCount>& tiles,
                                      unsigned block) {
    const Heads& heads = keys.plan.heads;
    const int64_t number = block / static_cast<unsigned>(heads.groups);
    const int group = static_cast<int>(block - number * heads.groups);
    if (number < tiles.count) {
      Tile tile = Tile::of(keys.batch[0], tiles, heads.in_group, tiles.count - 1 - number, group);
      if (keys.pieces_in(tile.segment) > 0) tile.count = 0;
      return {tile, {0, kMostAttentionRows}, -1};
    }
    const LaunchKeys::Piece piece = keys.piece(number - tiles.count);
    if (piece.pieces == 0) return {};
    const int shift = keys.plan.split.shift;
    return {keys.tile_of(piece.segment, group),
            {piece.place << shift, (piece.place + 1) << shift},
            keys.first_result(number - tiles.count, group)};
  }

  JAGBENCH_DEVICE bool is_piece() const { return first_result >= 0; }

  /// Of a piece.
  JAGBENCH_DEVICE float* sums_of(const ForwardPlan& plan, int index) const {
    return plan.split.sums + (first_result + index) * plan.heads.value_size;
  }

  /// Leaves an index's softmax for the merge or for the backward pass, if either follows.
  JAGBENCH_DEVICE void keep(const ForwardPlan& plan, const Rows& queries, int index,
                            RunningSoftmax softmax) const {
    if (is_piece()) {
      at(reinterpret_cast<RunningSoftmax*>(plan.split.softmaxes), first_result + index) = softmax;
    } else if (plan.statistics.values != nullptr) {
      statistic(plan.statistics, queries, index).log_total =
          softmax.peak * plan.heads.factor + log2f(softmax.total);
    }
  }
};

/// Runs a `Body` that has the plan and the numbers of its tiles of `Body::kQueries`.
template <class Body>
void run_forward(const ForwardPlan& plan, const ForwardOperands& operands, int64_t slices = 1) {
  const TileNumbers<Body::kQueries> tiles(operands[0], plan.heads.in_group);
  run(Body{plan, tiles}, (tiles.count + plan.split.pieces) * plan.heads.groups * slices, Launch{},
      operands);
}

}  // namespace jagbench::cuda
