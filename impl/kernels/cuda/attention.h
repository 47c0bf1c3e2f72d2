#pragma once

#include "impl/kernels/cuda/kernels.h"
#include "impl/kernels/gpu_limits.h"

namespace jagbench::cuda {

struct Heads {
  /// `given_scale` is the op's.
  Heads(int64_t heads, int64_t key_groups, int64_t head_size, bool is_causal, double given_scale);
  /// Of `attention` or `paged_attention`.
  explicit Heads(const Problem& problem);

  int count;
  int groups;
  int in_group;
  int size;
  int value_size;
  bool causal;
  /// 0 for none.
  int window = 0;
  float scale;
  /// The scale is split into a sign, which may be 0 and goes onto the queries, and a positive
  /// factor, which is applied after a row's peak has been taken away. Applied before, its rounding
  /// could make a huge peak's own exponential overflow. The factor is for powers of 2.
  float sign;
  float factor;
};

/// Keys and values that lie in the pages of a cache.
struct Paging {
  /// On the GPU: running totals of keys, which need not start at 0. Null if there are no pages.
  const int64_t* offsets = nullptr;
  int64_t page_count = 0;
  int64_t page_size = 0;
};

/// How the keys of a long segment with few queries, as in a step of decoding, are cut into pieces.
/// Blocks take a piece each, and a second launch merges their results.
///
/// Counted through the launch, the keys fall into cells as long as a piece. At most two pieces
/// begin in a cell: a later one of some segment, and then the first of another. So each cell has
/// two piece numbers, however many segments there are.
struct KeySplit {
  /// A peak and a total, and a row of sums, for each piece, group and row of a tile.
  float* softmaxes = nullptr;
  float* sums = nullptr;
  /// Twice the cells, or 0 if no segment is split.
  int64_t pieces = 0;
  /// A piece has 2^shift keys.
  int shift = 0;
  /// A segment with more queries is not split.
  int most_queries = 0;

  /// Nor is one of up to this many pieces, which would save less than the merge costs.
  static constexpr int kUnsplitPieces = 2;
};

/// What the backward pass needs of one query and head.
struct alignas(8) Statistic {
  /// A key's probability is 2^(score * sign * factor - this).
  float log_total;
  /// grad_y . y, times the scale.
  float dot;
};

/// By head, and then by the launch's query.
struct Statistics {
  Statistic* values = nullptr;
  int64_t queries = 0;
};

/// q, k, v and y. A row's heads are contiguous, but rows may be further apart than that.
using AttentionOperands = std::array<Segments, 4>;

struct AttentionExtras {
  /// With paging, k and v are the caches, as segments of no rows, and these are the page numbers.
  Segments pages{};
  Paging paging{};
  KeySplit split{};
  /// The forward pass writes each `log_total`, if it is given these and no split.
  Statistics statistics{};
};

void attend(DType dtype, const Heads& heads, const AttentionOperands& operands,
            const AttentionExtras& extras = {});

}  // namespace jagbench::cuda
