#pragma once

#include <cstddef>
#include <cstdint>

// One head of attention on a short item, from its rows to its result in one routine. Each 128-bit
// block of a vector belongs to one query, so few lanes are idle and nothing is transposed.

namespace jagbench::cpu {

/// The most queries, and the most keys. Beyond this, tiles are as fast.
inline constexpr int64_t kShortRows = 32;
/// The most elements in a head of the queries.
inline constexpr int64_t kShortHeadSize = 256;

struct ShortHead {
  /// Rows are read and written in whole cache lines. The spare elements of q and k are 0.
  struct Rows {
    float* first;
    int64_t step;
  };

  int64_t queries;
  int64_t keys;
  int64_t head_size;
  int64_t value_size;
  float scale;
  /// For each query, four times over: the first key that it sees, and the end.
  const float* first_seen;
  const float* end_seen;
  Rows q;
  Rows k;
  Rows v;
  /// May be the memory of q.
  Rows y;
};

/// The memory after an item's q, k, v and y, where the next item's is likely to be. Its heads fetch
/// that between them.
struct NextItem {
  const std::byte* operands[4];
  int64_t bytes;
  int64_t fetched = 0;
};

using AttendShort = void (*)(const ShortHead& head, NextItem& next);

/// Null for an instruction set without vectors.
AttendShort short_head_routine();

}  // namespace jagbench::cpu
