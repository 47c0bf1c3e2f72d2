#pragma once

#include <cfloat>
#include <cmath>

#include "impl/kernels/cuda/attention.h"
#include "impl/kernels/cuda/chunks.cuh"

// What both attention kernels share. A block takes some queries of one head of one item, and runs
// over their keys with a running softmax.
namespace jagbench::cuda {

inline constexpr int kKeysInTile = 64;

/// Rows of one head.
template <class T>
struct HeadRows {
  T* first;
  int64_t pitch;

  JAGBENCH_DEVICE HeadRows(const Rows& rows, int64_t segment, int64_t row, int64_t column)
      : first(rows.data<T>(segment, row) + column), pitch(rows.row_bytes / int64_t{sizeof(T)}) {}

  JAGBENCH_DEVICE T* operator[](int64_t row) const { return first + row * pitch; }
};

/// A bit for each of a tile's first `count` keys. Any count will do.
JAGBENCH_DEVICE uint64_t first_keys(int count) {
  return count >= kKeysInTile ? ~uint64_t{0} : (uint64_t{1} << greatest(count, 0)) - 1;
}

/// `kBlockMask` is whether there is a block-diagonal mask. It is a constant so that kernels without
/// one spend no register on it.
template <class T, int kQueries, bool kBlockMask>
struct QueryTile {
  Chunk queries;
  HeadRows<const T> q, k, v;
  HeadRows<T> y;
  const uint8_t* key_mask;
  /// The tile's first query sees keys up to this one, the next one more, and so on.
  int64_t last_seen;
  /// No query of the tile sees a key from here on. Padded keys below it are computed.
  int64_t key_end;
  /// With kBlockMask, one for each of the tile's queries.
  const RowSpan* blocks;

  /// Tiles are taken from the last, since a causal item's last have the most work.
  static JAGBENCH_DEVICE QueryTile of(const Batch<4>& batch, const Heads& heads, int64_t tiles,
                                      int64_t block, const RowSpan* blocks) {
    const Chunk chunk =
        Chunks<kQueries>{1}.find(batch[0], tiles - 1 - block / heads.count, 0, batch[0].count);
    const int64_t segment = chunk.segment;
    const int64_t head = block % heads.count;
    const int64_t group_column = head / heads.in_group * heads.size;
    const int64_t keys = batch[1].rows(segment);
    const int64_t last_seen =
        heads.causal ? chunk.first + batch[1].real_rows(segment) - batch[0].real_rows(segment)
                     : keys;
    return {chunk,
            {batch[0], segment, chunk.first, head * heads.size},
            {batch[1], segment, 0, group_column},
            {batch[2], segment, 0, group_column},
            {batch[3], segment, chunk.first, head * heads.size},
            batch[1].mask_of(segment),
            last_seen,
            least(keys, last_seen + chunk.count),
            kBlockMask ? blocks + batch[0].before(segment) + chunk.first : nullptr};
  }

  JAGBENCH_DEVICE int keys_from(int64_t first) const {
    return count_before<kKeysInTile>(first, key_end);
  }

  /// A bit for each key of a tile that exists and is real. It takes the whole warp.
  JAGBENCH_DEVICE uint64_t real_keys(int64_t first) const {
    const int count = keys_from(first);
    if (key_mask == nullptr)
      return count == kKeysInTile ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
    const auto half = [&](int key) -> uint64_t {
      return ballot(key < count && is_real(key_mask, first + key));
    };
    const uint64_t low = half(lane_index());
    return low | half(kWarp + lane_index()) << kWarp;
  }

  /// Those of them that one of the tile's queries sees.
  JAGBENCH_DEVICE uint64_t seen_by(int query, int64_t first, uint64_t real) const {
    if constexpr (kBlockMask) {
      const RowSpan own = query < queries.count ? at(blocks, query) : RowSpan{};
      // An item's keys are all real. Using `real` too, or 64-bit rows, would spill registers.
      const uint32_t end = least<uint32_t>(own.end, static_cast<uint32_t>(last_seen) + query + 1);
      return first_keys(static_cast<int>(end) - static_cast<int>(first)) &
             ~first_keys(own.begin - static_cast<int>(first));
    }
    const int count = count_before<kKeysInTile>(first, last_seen + query + 1);
    return count == kKeysInTile ? real : real & ((uint64_t{1} << count) - 1);
  }
};

/// Segments under a block-diagonal mask have no arrays to send, which spares compiling their
/// kernels a second time for a table.
template <class Body>
void run_attention(const Body& body, int64_t blocks, const AttentionOperands& operands) {
  if constexpr (Body::kBlockMask) {
    Batch<4> batch{};
    std::transform(operands.begin(), operands.end(), batch.operands, rows_of);
    run(OnBatch<Body, 4>{body, batch}, blocks, shared_bytes_of<Body>());
  } else {
    run(body, blocks, Launch{}, operands);
  }
}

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

/// A query that saw no key gives 0, even if a key that it could not see spoilt its sum.
JAGBENCH_DEVICE float weighted_mean(float sum, float total, float inverse_total) {
  return total == 0 ? 0 : sum * inverse_total;
}

/// Merges each of `values` over `kLanes` neighbouring lanes.
template <int kLanes, int kCount, class Merge>
JAGBENCH_DEVICE Floats<kCount> across_lanes(Floats<kCount> values, Merge merge) {
#pragma unroll
  for (int step = 1; step < kLanes; step *= 2) {
    const Floats<kCount> other = shuffle(values, lane_index() ^ step);
    each<kCount>([&](int i) { values[i] = merge(values[i], other[i]); });
  }
  return values;
}

template <int kLanes, int kCount>
JAGBENCH_DEVICE Floats<kCount> peaks_across(const Floats<kCount>& peaks) {
  return across_lanes<kLanes>(peaks, [](float a, float b) { return fmaxf(a, b); });
}

template <int kLanes, int kCount>
JAGBENCH_DEVICE Floats<kCount> totals_across(const RunningSoftmax (&softmax)[kCount]) {
  return across_lanes<kLanes>(Floats<kCount>::of([&](int i) { return softmax[i].total; }),
                              [](float a, float b) { return a + b; });
}

}  // namespace jagbench::cuda
