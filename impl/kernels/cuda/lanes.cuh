#pragma once

#include <algorithm>
#include <bit>

#include "impl/kernels/cuda/pack.cuh"

// Merging what the threads of a team hold. A team is a power of two of neighbouring threads, and
// every one of them gets the result. These functions take the whole warp.
namespace jagbench::cuda {

/// `merge(a, b)` of the values of each `lanes` lanes, or of those among them that are `first_step`
/// apart.
template <class Value, class Merge>
JAGBENCH_DEVICE Value across_lanes(Value value, int lanes, Merge merge, int first_step = 1) {
  for (int step = first_step; step < lanes; step *= 2)
    value = merge(value, shuffle(value, lane_index() ^ step));
  return value;
}

template <class Value>
JAGBENCH_DEVICE Value sum_across(const Value& value, int lanes, int first_step = 1) {
  const auto add = [](const Value& a, const Value& b) { return a + b; };
  return across_lanes(value, lanes, add, first_step);
}

/// Like fmaxf, it drops a NaN.
template <int kCount>
JAGBENCH_DEVICE Floats<kCount> peak_across(const Floats<kCount>& values, int lanes) {
  return across_lanes(values, lanes, [](const Floats<kCount>& a, const Floats<kCount>& b) {
    return Floats<kCount>::of([&](int i) { return fmaxf(a[i], b[i]); });
  });
}
JAGBENCH_DEVICE float peak_across(float value, int lanes) {
  return peak_across(Floats<1>::all(value), lanes)[0];
}

/// For teams that may have several warps. `across(value, lanes)` merges within a warp, and
/// `of_warps` is shared memory for each warp of the block. Every thread of the block must call it,
/// and since it ends with no barrier, a second call needs other memory.
template <class Value, class Across>
JAGBENCH_DEVICE Value across_team(Value value, int threads, Value* of_warps, Across across) {
  value = across(value, least(threads, kWarp));
  if (threads <= kWarp) return value;
  const int warp = thread_index() / kWarp;
  if (lane_index() == 0) of_warps[warp] = value;
  __syncthreads();
  const int warps = threads / kWarp;
  // GCC's ThreadSanitizer does not see the read of a struct that is passed straight to a call.
  value = of_warps[(warp & -warps) + (lane_index() & (warps - 1))];
  return across(value, warps);
}

/// The logarithm of the threads that share a row of `packs`. Within a warp each gets four, so that
/// even narrow rows have several loads in flight. A larger team must pay for a barrier, so a thread
/// takes up to `most_packs` first.
inline int team_bits_for(int64_t packs, int most_packs, int most_threads) {
  const int64_t in_warp = std::clamp<int64_t>(ceil_div(packs, 4), 1, kWarp);
  const int64_t threads = std::clamp<int64_t>(ceil_div(packs, most_packs), in_warp, most_threads);
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(threads - 1)));
}

}  // namespace jagbench::cuda
