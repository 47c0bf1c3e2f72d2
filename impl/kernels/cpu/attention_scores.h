#pragma once

#include <cstdint>

#include "impl/kernels/cpu/routines.h"

// The softmax of attention, on one tile of scores. A key is a row and a query is a column, so that
// every sum and maximum runs down the lanes and none across them.
namespace jagbench::cpu {

/// Queries in a tile: whole micro-kernel tiles, and an odd number of cache lines of floats.
inline constexpr int64_t kStripQueries = 48;

template <class A>
struct ScoreTile {
  A* scores;  ///< `keys` rows, kStripQueries apart, not yet scaled.
  int64_t keys;
  int64_t queries;
  A scale;
  /// A byte for each key, 0 for padding; or null.
  const uint8_t* key_mask;
  /// For each query, how many of these keys it sees; or null if each sees all.
  const A* visible;
  /// Under a block-diagonal mask or a window: for each query, how many of the first of those it
  /// does not see after all. `visible` is then given, and `key_mask` is not needed.
  const A* hidden_first = nullptr;
};

/// Each query's running softmax. Arrays are read and written in whole vectors.
template <class A>
struct RunningSoftmax {
  A* peak;
  A* total;
};

template <class A>
struct ScoreRoutines {
  /// Turns scores into weights relative to the new peaks, and adds them to the totals. `decay` gets
  /// the factor by which each query's earlier weights have shrunk.
  void (*weigh)(const ScoreTile<A>& tile, const RunningSoftmax<A>& softmax, A* decay);
  /// Given the final peaks and the reciprocals of the totals, turns scores into probabilities, and
  /// the probabilities' gradients into the unscaled scores'. `dots` has each query's y . grad_y.
  void (*differentiate)(const ScoreTile<A>& tile, const RunningSoftmax<A>& softmax, const A* dots,
                        A* gradients);
  /// Multiplies each row by its factor. Rows must be whole cache lines.
  void (*scale_rows)(A* rows, int64_t step, int64_t count, int64_t columns, const A* factors);
  /// Whether no element is a NaN or an infinity. Rows must be whole cache lines.
  bool (*all_finite)(const A* rows, int64_t step, int64_t count, int64_t columns);
};

Routines<ScoreRoutines> score_routines();

}  // namespace jagbench::cpu
