#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "impl/kernels/cuda/rows.cuh"

// A kernel is a "body": a struct of its arguments, with a call operator that every thread runs, and
// perhaps the layout of its `Shared` memory. It has `kThreads` in a block, and registers few enough
// for `kResident` blocks to share a multiprocessor.
namespace jagbench::cuda {

template <class Body>
constexpr size_t shared_bytes_of() {
  if constexpr (requires { sizeof(typename Body::Shared); }) return sizeof(typename Body::Shared);
  return 0;
}

/// Does nothing for no blocks.
template <class Body>
void run(const Body& body, int64_t blocks, size_t shared_bytes = shared_bytes_of<Body>()) {
  static_assert(Body::kResident * Body::kThreads <= 1536, "some GPUs hold no more threads");
  if (blocks == 0) return;
  static size_t allowed = driver::kDefaultSharedBytes;
  if (shared_bytes > allowed) allow_shared_memory<Body>(allowed = shared_bytes);
  start_kernel({blocks, Body::kThreads, shared_bytes}, body);
}

/// A body on operands whose arrays are all on the GPU.
template <class Body, size_t kOperands>
struct OnBatch {
  static constexpr int kThreads = Body::kThreads;
  static constexpr int kResident = Body::kResident;

  Body body;
  Batch<kOperands> batch;

  JAGBENCH_DEVICE void operator()() const {
    Batch<kOperands> own = batch;
    // These are so anyway. Saying so takes the tests for them out of the kernel.
#pragma unroll
    for (Rows& rows : own.operands) {
      rows.starts = nullptr;
      rows.pinned = false;
    }
    body(own);
  }
};

/// Multi-tensor apply: the pointers and offsets travel in the kernel's arguments.
template <class Body, size_t kOperands>
struct OnTable {
  static constexpr int kThreads = Body::kThreads;
  static constexpr int kResident = Body::kResident;
  static constexpr int16_t kAbsent = -1;

  Body body;
  Batch<kOperands> batch;
  /// Where each operand's arrays begin in `words`.
  int16_t starts_at[kOperands];
  int16_t offsets_at[kOperands];
  int64_t words[kArgumentTableWords];

  JAGBENCH_DEVICE void operator()() const {
    Batch<kOperands> own = batch;
#pragma unroll
    for (size_t i = 0; i < kOperands; ++i) {
      Rows& rows = own.operands[i];
      rows.first_rows = nullptr;
      rows.mask = nullptr;
      rows.pinned = false;
      rows.offsets = offsets_at[i] != kAbsent ? words + offsets_at[i] : nullptr;
      if (starts_at[i] != kAbsent)
        rows.starts = reinterpret_cast<std::byte* const*>(words + starts_at[i]);
    }
    body(own);
  }

  /// Operands of equal lengths share their offsets.
  void fill(const std::array<Segments, kOperands>& operands) {
    int64_t used = 0;
    const auto append = [&](const void* array, int64_t count) {
      if (array == nullptr) return kAbsent;
      if (used + count > kArgumentTableWords) throw std::logic_error("the table is too small");
      std::memcpy(words + used, array, static_cast<size_t>(count) * sizeof(int64_t));
      used += count;
      return static_cast<int16_t>(used - count);
    };
    for (size_t i = 0; i < kOperands; ++i) {
      const Segments& own = operands[i];
      const auto twin =
          std::find_if(operands.begin(), operands.begin() + i, [&](const auto& other) {
            return own.offsets != nullptr && other.offsets != nullptr && other.count == own.count &&
                   std::equal(own.offsets, own.offsets + own.count + 1, other.offsets);
          });
      starts_at[i] = append(own.starts, own.count);
      offsets_at[i] = twin != operands.begin() + i ? offsets_at[twin - operands.begin()]
                                                   : append(own.offsets, own.count + 1);
    }
  }
};

inline Rows rows_of(const Segments& segments) {
  return {.base = segments.base,
          .starts = nullptr,
          .offsets = segments.gpu_offsets,
          .first_rows = segments.gpu_first_rows,
          .mask = segments.mask,
          .count = segments.count,
          .uniform_rows = segments.uniform_rows,
          .row_bytes = segments.row_bytes,
          .pitch = segments.pitch,
          .shift = static_cast<int>(segments.shift),
          .pinned = false};
}

/// Runs `body(batch)`, where the batch has `operands` and the items of `launch`.
template <class Body, size_t kOperands>
void run(const Body& body, int64_t blocks, const Launch& launch,
         const std::array<Segments, kOperands>& operands) {
  Batch<kOperands> batch{{}, launch.first_item, launch.gpu_items};
  std::transform(operands.begin(), operands.end(), batch.operands, rows_of);
  const bool on_gpu = std::all_of(operands.begin(), operands.end(), [](const Segments& segments) {
    return segments.offsets == nullptr || segments.gpu_offsets != nullptr;
  });
  if (on_gpu) return run(OnBatch<Body, kOperands>{body, batch}, blocks, shared_bytes_of<Body>());
  OnTable<Body, kOperands> table{body, batch, {}, {}, {}};
  static_assert(sizeof table <= 4096);
  table.fill(operands);
  run(table, blocks, shared_bytes_of<Body>());
}

/// For kernels that treat all rows alike: each operand as one long segment, unless any has gaps.
template <size_t kOperands>
std::array<Segments, kOperands> merged(std::array<Segments, kOperands> operands) {
  if (std::none_of(operands.begin(), operands.end(), std::mem_fn(&Segments::has_gaps))) {
    for (Segments& segments : operands) segments.merge();
  }
  return operands;
}

}  // namespace jagbench::cuda
