#pragma once

#include <initializer_list>

#include "impl/kernels/cuda/lanes.cuh"
#include "impl/kernels/cuda/row_teams.cuh"

// Row teams of up to a whole block, for kernels that make several passes over each row. A job is
// written once for a `HeldRow`, which stays in its team's registers, and a `RereadRow`, which may
// have any width and alignment. Both turn a pack from each of `Value::kRows` rows into a `Value`,
// by `Value::of(packs)`, and have:
//   sum(terms)          this thread's sums of the Floats `terms(value, i)`, over the elements i
//   write(to, result)   stores `result(value, fetch)`, where `fetch(row)` reads the same columns of
//                       another row
namespace jagbench::cuda {

inline constexpr int kWidestTeam = 256;
/// The elements of a row that one thread holds.
inline constexpr int kHeldElements = 32;

/// Whether rows of these operands, and the contiguous rows at these addresses, can be held.
template <class T, size_t kOperands>
bool can_hold_rows(const std::array<Segments, kOperands>& operands,
                   std::initializer_list<const void*> others) {
  return operands[0].row_bytes <= int64_t{sizeof(T)} * kWidestTeam * kHeldElements &&
         std::ranges::all_of(operands, has_whole_packs) &&
         std::ranges::all_of(others, starts_a_pack);
}

template <class T, class Value>
class HeldRow {
 public:
  static constexpr int kPack = kPackOf<T>;
  static constexpr int kHeld = kHeldElements / kPack;
  /// As many as leave registers for all the loads.
  static constexpr int kResident = Value::kRows * sizeof(T) <= 4 ? 3 : 2;

  /// Every load is started before any is looked at. No row may be null.
  template <class... Row>
  JAGBENCH_DEVICE explicit HeldRow(const RowTeam<T>& team, const Row*... rows)
      : first_(team.lane() * kPack),
        step_(team.lanes * kPack),
        width_(static_cast<int>(team.width)) {
    Packs<T, Value::kRows> loaded[kHeld];
    each<kHeld>([&](int held) { loaded[held] = {{load(rows, held)...}}; });
    each<kHeld>([&](int held) { values_[held] = Value::of(loaded[held]); });
  }

  template <class Terms>
  JAGBENCH_DEVICE auto sum(Terms terms) const {
    decltype(terms(values_[0], 0)) total{};
    each<kHeld>([&](int held) {
      auto with_pack = total;
      each<kPack>([&](int i) { with_pack = with_pack + terms(values_[held], i); });
      if (column(held) < width_) total = with_pack;
    });
    return total;
  }

  /// The stores come last, since no load may move ahead of one.
  template <class Result>
  JAGBENCH_DEVICE void write(T* to, Result result) const {
    Pack<T> results[kHeld];
    each<kHeld>([&](int held) {
      const auto fetch = [&](const T* row) { return widen(load(row, held)); };
      results[held] = narrow<T>(result(values_[held], fetch));
    });
    each<kHeld>([&](int held) {
      if (column(held) < width_) store_whole(results[held], to + column(held));
    });
  }

 private:
  JAGBENCH_DEVICE int column(int held) const { return first_ + held * step_; }
  /// Past the row's end it reads the first pack, which costs less than a branch.
  JAGBENCH_DEVICE Pack<T> load(const T* row, int held) const {
    return load_whole(row + (column(held) < width_ ? column(held) : 0));
  }

  int first_;
  int step_;
  int width_;
  Value values_[kHeld];
};

/// Each pass reads the row again. Few such rows share a multiprocessor, so they stay in its cache.
template <class T, class Value>
class RereadRow {
 public:
  static constexpr int kResident = 3;

  /// A null row reads as zeros.
  template <class... Row>
  JAGBENCH_DEVICE explicit RereadRow(const RowTeam<T>& team, const Row*... rows)
      : team_(team), cursor_{team.width, {rows...}} {}

  template <class Terms>
  JAGBENCH_DEVICE auto sum(Terms terms) const {
    decltype(terms(Value{}, 0)) total{};
    team_.for_each_pack(cursor_, [&](int64_t /*first*/, int count, const Loaded& packs) {
      const Value value = Value::of(packs);
      each<kPackOf<T>>([&](int i) {
        if (i < count) total = total + terms(value, i);
      });
    });
    return total;
  }

  template <class Result>
  JAGBENCH_DEVICE void write(T* to, Result result) const {
    team_.for_each_pack(cursor_, [&](int64_t first, int count, const Loaded& packs) {
      const auto fetch = [&](const T* row) { return widen(load(row + first, count)); };
      store(result(Value::of(packs), fetch), to + first, count);
    });
  }

 private:
  using Loaded = Packs<T, Value::kRows>;

  RowTeam<T> team_;
  typename RowTeam<T>::template Cursor<Value::kRows> cursor_;
};

/// Each warp's sums. Every pass has its own room, so it needs no second barrier before the next.
struct PassMemory {
  static constexpr int kPasses = 3;
  static constexpr int kSums = 2;

  float sums[kPasses][kSums * kWidestTeam / kWarp];
};

/// The means across a row, from each thread's sums. Every thread of the block must call it, and
/// only once for each `kPass`.
template <int kPass, class T, int kCount>
JAGBENCH_DEVICE Floats<kCount> means_across(const RowTeam<T>& team, Floats<kCount> sums) {
  static_assert(kPass < PassMemory::kPasses && kCount <= PassMemory::kSums);
  auto* of_warps = reinterpret_cast<Floats<kCount>*>(shared_as<PassMemory>().sums[kPass]);
  sums = across_team(sums, team.lanes, of_warps,
                     [](const Floats<kCount>& own, int lanes) { return sum_across(own, lanes); });
  return Floats<kCount>::of([&](int i) { return sums[i] / static_cast<float>(team.width); });
}

template <class T, class Job>
struct OverWideRows : OverRows<T, Job> {
  static_assert(OverRows<T, Job>::kThreads == kWidestTeam);
  using Shared = PassMemory;
};

/// Across the rows of operand 0. A row takes more than a warp only if one could not hold it.
template <class T, class Job, size_t kOperands>
void run_over_wide_rows(const Job& job, const std::array<Segments, kOperands>& operands) {
  const int64_t width = operands[0].row_bytes / int64_t{sizeof(T)};
  const int64_t rows = operands[0].total_rows();
  const int lane_bits =
      team_bits_for(ceil_div(width, kPackOf<T>), kHeldElements / kPackOf<T>, kWidestTeam);
  run(OverWideRows<T, Job>{{job, rows, width, lane_bits}}, ceil_div(rows, kWidestTeam >> lane_bits),
      Launch{}, merged(operands));
}

}  // namespace jagbench::cuda
