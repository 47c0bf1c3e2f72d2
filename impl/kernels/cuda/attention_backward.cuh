#pragma once

#include "impl/kernels/cuda/attention_tile.cuh"

// What the backward kernels share; see `Side`. They compute the scores again, a tile at a time.
namespace jagbench::cuda {

/// A score, and the dot product of grad_y and the value, become the probability and the gradient of
/// the score.
JAGBENCH_DEVICE void differentiate(const Heads& heads, Statistic statistic, float& score,
                                   float& dot) {
  score = quick_exp2(score * (heads.sign * heads.factor) - statistic.log_total);
  dot = score * (dot * heads.scale - statistic.dot);
}

/// A launch as one side sees it.
struct LaunchSide {
  Side side;
  const Batch<6>& batch;
  const BackwardPlan& plan;

  /// The heads that a row has in a group.
  JAGBENCH_DEVICE int own_heads() const { return side == Side::keys ? 1 : plan.heads.in_group; }
  JAGBENCH_DEVICE int other_heads() const { return side == Side::keys ? plan.heads.in_group : 1; }
  /// Of a head, in the first or the second operand of each pair.
  JAGBENCH_DEVICE int size(int second) const {
    return second != 0 ? plan.heads.value_size : plan.heads.size;
  }
  JAGBENCH_DEVICE int64_t queries_before(int64_t segment) const {
    return side == Side::keys ? batch[2].before(segment) : batch[0].before(segment);
  }

  /// A causal item's last queries and its first keys have the most work, so they start first.
  JAGBENCH_DEVICE Tile tile(const TileNumbers<kTileRows>& tiles, unsigned block) const {
    const int64_t number = block / static_cast<unsigned>(plan.heads.groups);
    return Tile::of(batch[0], tiles, own_heads(),
                    side == Side::keys ? number : tiles.count - 1 - number,
                    static_cast<int>(block - number * plan.heads.groups));
  }

  /// It takes the whole warp.
  JAGBENCH_DEVICE Sight sight(int64_t segment) const {
    const Length own = Length::of(batch[0], segment);
    const bool is_same_mask = batch[0].mask != nullptr && batch[0].mask == batch[2].mask;
    const Length other = is_same_mask ? own : Length::of(batch[2], segment);
    return {side, plan.heads, own, other, plan.mask, queries_before(segment)};
  }

  /// Those of one head of a segment's queries.
  JAGBENCH_DEVICE const Statistic* statistics(int64_t segment, int head) const {
    return plan.statistics.values + head * plan.statistics.queries + queries_before(segment);
  }

  /// On the queries' side: works out an index's `dot`, and with `writes` leaves it for the keys'
  /// side. It takes the whole warp, of which each kLanes have one index.
  template <class T, int kLanes>
  JAGBENCH_DEVICE Statistic complete_statistic(const Tile& tile, int index, bool writes) const {
    const bool exists = index < tile.count;
    const int size = exists ? plan.heads.value_size : 0;
    const T* grad_y = tile.in<const T>(batch[1], size)(index);
    const T* y = tile.in<const T>(batch[5], size)(index);
    float dot = 0;
    for (int first = lane_index() % kLanes * kPackOf<T>; first < size;
         first += kLanes * kPackOf<T>) {
      const int count = count_before<kPackOf<T>>(first, size);
      const Packs<T, 2> both{{load(grad_y + first, count), load(y + first, count)}};
      each<kPackOf<T>>([&](int i) { dot += both[0][i] * both[1][i]; });
    }
    dot = sum_across(dot, kLanes) * plan.heads.scale;
    if (!exists) return {};
    Statistic& kept = tile.statistic(plan.statistics, batch[0], index);
    if (writes && lane_index() % kLanes == 0) kept.dot = dot;
    return {kept.log_total, dot};
  }
};

/// Runs a `Body` that has the plan and the numbers of its tiles.
template <class Body>
void run_backward(const BackwardPlan& plan, const BackwardOperands& operands, int64_t slices = 1) {
  const int heads = Body::kSide == Side::keys ? 1 : plan.heads.in_group;
  const TileNumbers<kTileRows> tiles(operands[0], heads);
  run(Body{plan, tiles}, tiles.count * plan.heads.groups * slices, Launch{}, operands);
}

}  // namespace jagbench::cuda
