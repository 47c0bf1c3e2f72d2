#pragma once

#include <numbers>

#include "impl/kernels/cuda/lanes.cuh"
#include "impl/kernels/cuda/launch.cuh"
#include "impl/kernels/cuda/states.cuh"

// What both passes of cross_entropy share. A vocabulary may be of any width, so a row's team is
// anything from a thread to a block of 1,024, and a row need not start on a pack's boundary. An
// ignored row, padding or not, is computed like any other and then left out.
namespace jagbench::cuda {

/// Which targets count.
struct Targets {
  int64_t classes;
  int64_t ignored;

  explicit Targets(const KernelSetup& setup)
      : classes(width_of(setup, "logits")),
        ignored(static_cast<int64_t>(setup.problem.param<double>("ignore_index"))) {}

  JAGBENCH_DEVICE bool counts(int64_t target) const {
    return target != ignored && target >= 0 && target < classes;
  }
};

/// Otherwise y and grad_y have an element for each row.
inline bool is_averaged(const KernelSetup& setup) {
  return setup.problem.param<std::string>("reduction") == "mean";
}

/// How a launch's rows of logits are dealt out, in order, to teams of threads.
struct LogitTeams {
  /// The backward pass reads each row twice. The fewer rows are under way, the more of them stay in
  /// the cache, so wide ones get the largest block. That also fills the GPU with fewer rows.
  static constexpr int kSmallBlock = 256;
  static constexpr int kLargeBlock = 1024;
  /// That a thread takes before its team grows past a warp.
  static constexpr int kMostPacks = 8;

  int64_t rows;
  /// At most kMostClasses.
  int width;
  int lane_bits;

  LogitTeams(int64_t row_count, int64_t classes, int pack)
      : rows(row_count),
        width(static_cast<int>(classes)),
        lane_bits(team_bits_for(ceil_div(classes, pack), kMostPacks, kLargeBlock)) {}

  __host__ JAGBENCH_DEVICE int lanes() const { return 1 << lane_bits; }
  int block_threads() const { return lanes() > kSmallBlock ? kLargeBlock : kSmallBlock; }
  int64_t blocks() const { return ceil_div(rows, block_threads() >> lane_bits); }
};

/// Runs `make(threads in a block, as a constant)`, on operands that treat all rows alike.
template <class Make, size_t kOperands>
void run_over_logits(const LogitTeams& teams, const std::array<Segments, kOperands>& operands,
                     const Make& make) {
  const auto run_with = [&](auto threads) {
    run(make(threads), teams.blocks(), Launch{}, merged(operands));
  };
  teams.block_threads() == LogitTeams::kLargeBlock
      ? run_with(std::integral_constant<int, LogitTeams::kLargeBlock>{})
      : run_with(std::integral_constant<int, LogitTeams::kSmallBlock>{});
}

/// One thread's part in one row of operand 0.
template <class T, int kThreads>
class LogitRow {
 public:
  static constexpr int kPack = kPackOf<T>;
  /// For 64 registers a thread.
  static constexpr int kResident = LogitTeams::kLargeBlock / kThreads;

  JAGBENCH_DEVICE LogitRow(const LogitTeams& teams, const Rows& rows) : lanes_(teams.lanes()) {
    const int64_t row =
        block_index() * (kThreads >> teams.lane_bits) + (thread_index() >> teams.lane_bits);
    // A team beyond the last row is given none of that row's columns, and keeps the others company.
    width_ = row < teams.rows ? teams.width : 0;
    leads_ = row < teams.rows && lane() == 0;
    place_ = rows.place_of(least(row, teams.rows - 1));
    logits_ = rows.data<const T>(place_);
  }

  JAGBENCH_DEVICE Place place() const { return place_; }
  JAGBENCH_DEVICE const T* logits() const { return logits_; }
  JAGBENCH_DEVICE bool leads() const { return leads_; }
  JAGBENCH_DEVICE int lane() const { return thread_index() & (lanes_ - 1); }

  /// Calls `use(first column, count, pack)` on this thread's packs. They are cut where the row's
  /// memory is aligned, so only those at its two ends are short.
  template <bool kFromEnd, class Use>
  JAGBENCH_DEVICE void for_each_pack(Use use) const {
    const auto misalignment = static_cast<int>(-reinterpret_cast<uintptr_t>(logits_) % kPackBytes);
    const int head = least(misalignment / int{sizeof(T)}, width_);
    const int tail = head + (width_ - head) / kPack * kPack;
    const int gap = lanes_ * kPack;
    const int step = kFromEnd ? -gap : gap;
    int column = kFromEnd ? tail - (lane() + 1) * kPack : head + lane() * kPack;
#pragma unroll 1
    for (int left = tail - head - lane() * kPack; left > 0; left -= kInFlight * gap) {
      Pack<T> packs[kInFlight];
      // The branch also keeps the compiler from moving arithmetic, and so a wait, between loads.
      if (left > (kInFlight - 1) * gap) {
        each<kInFlight>([&](int i) { packs[i] = load_whole(logits_ + (column + i * step)); });
      } else {
        each<kInFlight>([&](int i) {
          const bool exists = i + 1 < kInFlight && i * gap < left;
          packs[i] = exists ? load_whole(logits_ + (column + i * step)) : Pack<T>{};
        });
      }
      each<kInFlight>([&](int i) {
        if (i * gap < left) use(column + i * step, kPack, packs[i]);
      });
      column += kInFlight * step;
    }
    // The last lanes have the fewest whole packs.
#pragma unroll 1
    for (int side = lanes_ - 1 - lane(); side < 2; side += lanes_) {
      const int first = side == 0 ? 0 : tail;
      const int count = side == 0 ? head : width_ - tail;
      if (count > 0) use(first, count, load_part(logits_ + first, count));
    }
  }

  /// Of the whole row. Every thread of the block must call it, once, with shared memory for each
  /// warp.
  JAGBENCH_DEVICE Exponentials exponentials(Exponentials* of_warps) const {
    Exponentials seen = Exponentials::empty();
    for_each_pack<false>([&](int /*first*/, int count, const Pack<T>& pack) {
      Floats<kPack> x = widen(pack);
      // This may drop a NaN, which still reaches the total.
      float peak = seen.peak;
      each<kPack>([&](int i) {
        x[i] = i < count ? x[i] : -INFINITY;
        peak = fmaxf(peak, x[i]);
      });
      seen = {peak, seen.total * relative(seen.peak, peak)};
      float terms = 0;
      each<kPack>([&](int i) { terms += relative(x[i], peak); });
      seen.total += terms;
    });
    return across_team(seen, lanes_, of_warps, [](Exponentials own, int lanes) {
      // The lanes agree on their peak first, so that each rescales only once.
      const float peak = peak_across(own.peak, lanes);
      return Exponentials{peak, sum_across(own.total * relative(own.peak, peak), lanes)};
    });
  }

 private:
  static constexpr int kInFlight = 4;

  /// The quick exponential errs more the smaller it is, which cannot show in a total.
  static JAGBENCH_DEVICE float relative(float logit, float peak) {
    return quick_exp2((logit - peak) * std::numbers::log2e_v<float>);
  }

  int lanes_;
  bool leads_;
  int width_;
  Place place_;
  const T* logits_;
};

}  // namespace jagbench::cuda
