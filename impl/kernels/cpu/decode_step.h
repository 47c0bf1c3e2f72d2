#pragma once

#include <cstddef>
#include <cstdint>

#include "impl/kernels/cpu/routines.h"

// A few queries against a few keys, which are read where they lie. The lanes run along a head, so
// no lane is idle however few the queries.
namespace jagbench::cpu {

inline constexpr int64_t kDecodeKeys = 16;

/// Up to kDecodeKeys rows of keys or of values, each with all its groups.
struct KeyRows {
  /// The last is repeated to the end.
  const std::byte* rows[kDecodeKeys];
  int64_t count = 0;
  /// In bytes.
  int64_t group_step = 0;
  /// What there is to fetch of each, or 0 if a row is not one stretch of memory.
  int64_t row_bytes = 0;
};

/// The queries of one item, numbered head by head and then row by row, and their running softmax.
template <class A>
struct Decoding {
  int64_t rows;
  int64_t groups;
  int64_t queries_a_group;
  int64_t head_size;
  int64_t value_size;
  A scale;
  /// Rows of whole cache lines. The queries' spare elements are 0.
  const A* queries;
  int64_t query_step;
  A* results;
  int64_t result_step;
  A* peaks;
  A* totals;
  /// For each query, room for kDecodeKeys weights, and for what its earlier ones shrink by.
  A* weights;
  A* decays;
  /// For each row, the keys of this step that it sees: the first, and the end.
  const A* seen;
};

/// Keys and values: those of this step, and those to fetch meanwhile.
struct DecodeStep {
  const KeyRows& keys;
  const KeyRows& values;
  const KeyRows& next_keys;
  const KeyRows& next_values;
};

template <class A>
struct DecodeRoutines {
  /// Adds the step to the results, which are not yet divided by the totals. Its rows are of A.
  void (*attend)(const Decoding<A>& decoding, const DecodeStep& step);
  /// The same for rows of bf16. Null for double.
  decltype(attend) attend_bf16 = nullptr;
};

Routines<DecodeRoutines> decode_routines();

}  // namespace jagbench::cpu
