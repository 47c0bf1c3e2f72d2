#include "impl/kernels/cuda/cross_entropy.cuh"

namespace jagbench::cuda {
namespace {

struct alignas(kPackBytes) Tally {
  double loss;
  double rows;

  JAGBENCH_DEVICE Tally operator+(const Tally& other) const {
    return {loss + other.loss, rows + other.rows};
  }
};

/// Of the threads that are multiples of `first_step`, for the block's first thread alone, through
/// shared memory for each warp.
template <int kThreads>
JAGBENCH_DEVICE Tally sum_over_block(Tally tally, int first_step, Tally* of_warps) {
  tally = sum_across(tally, kWarp, first_step);
  if (lane_index() == 0) of_warps[thread_index() / kWarp] = tally;
  __syncthreads();
  if (thread_index() >= kWarp) return {};
  return sum_across(lane_index() < kThreads / kWarp ? of_warps[lane_index()] : Tally{}, kWarp);
}

/// A tally for each block of a launch, which the same block of the next launch adds to. The order
/// of the sums is thus the same on every run.
struct Tallies {
  /// Null if the losses are not averaged.
  Tally* of_blocks;
  /// How many this call has written.
  int64_t count;
};

/// On logits, target and, unless there are tallies, y.
template <class T, int kBlockThreads>
struct RowLosses {
  using Row = LogitRow<T, kBlockThreads>;
  static constexpr int kThreads = kBlockThreads;
  static constexpr int kResident = Row::kResident;

  struct Shared {
    Tally tallies[kThreads / kWarp];
    Exponentials exponentials[kThreads / kWarp];
  };

  LogitTeams teams;
  Targets targets;
  Tallies tallies;

  JAGBENCH_DEVICE void operator()(const Batch<3>& batch) const {
    Shared& memory = shared_as<Shared>();
    const Row row(teams, batch[0]);
    // Read ahead, so that the block does not end with two waits for memory.
    const int64_t target = at(batch[1].data<const int64_t>(row.place()));
    const bool counts = row.leads() && targets.counts(target);
    const float chosen = counts ? load_one(row.logits(), target) : 0;
    const Exponentials seen = row.exponentials(memory.exponentials);
    Tally own{};
    if (counts) own = {double{seen.peak} - chosen + logf(seen.total), 1};
    if (tallies.of_blocks == nullptr) {
      if (row.leads()) store_one(static_cast<float>(own.loss), batch[2].data<T>(row.place()));
      return;
    }
    own = sum_over_block<kThreads>(own, teams.lanes(), memory.tallies);
    if (thread_index() != 0) return;
    Tally& kept = at(tallies.of_blocks, block_index());
    kept = block_index() < tallies.count ? kept + own : own;
  }
};

template <class T>
struct MeanLoss {
  static constexpr int kThreads = 512;
  static constexpr int kResident = 1;

  struct Shared {
    Tally tallies[kThreads / kWarp];
  };

  Tallies tallies;
  T* y;

  JAGBENCH_DEVICE void operator()() const {
    Tally all{};
#pragma unroll 8
    for (int64_t i = thread_index(); i < tallies.count; i += kThreads)
      all = all + at(tallies.of_blocks, i);
    all = sum_over_block<kThreads>(all, 1, shared_as<Shared>().tallies);
    if (thread_index() == 0) store_one(static_cast<float>(all.loss / all.rows), y);
  }
};

template <class T>
class CrossEntropyKernel final : public Kernel {
 public:
  explicit CrossEntropyKernel(const KernelSetup& setup)
      : averaged_(is_averaged(setup)),
        operands_(setup, "logits", "target", averaged_ ? "target" : "y"),
        targets_(setup),
        y_(data_of<T>(setup, "y")) {
    if (averaged_)
      room_ = workspace(setup, {teams_for(setup.largest_launch.rows).blocks(), 2}, DType::f64);
  }

  void begin() override { tallies_ = {room_.data_as<Tally>(), 0}; }

  void launch(const Launch& launch) override {
    std::array<Segments, 3> picked = operands_(launch);
    if (averaged_) picked[2] = rows_like(picked[2], nullptr, 0);
    const LogitTeams teams = teams_for(picked[0].total_rows());
    run_over_logits(teams, picked, [&]<class Threads>(Threads /*threads*/) {
      return RowLosses<T, Threads::value>{teams, targets_, tallies_};
    });
    tallies_.count = std::max(tallies_.count, teams.blocks());
  }

  void finish() override {
    if (averaged_) run(MeanLoss<T>{tallies_, y_}, 1);
  }

 private:
  LogitTeams teams_for(int64_t rows) const { return {rows, targets_.classes, kPackOf<T>}; }

  bool averaged_;
  Operands<3> operands_;
  Targets targets_;
  T* y_;
  Tensor room_;
  Tallies tallies_{};
};

}  // namespace

KernelPtr cross_entropy(const KernelSetup& setup) {
  return with_float_type(setup.problem.dtype(), [&]<class T>(T /*type*/) -> KernelPtr {
    return std::make_unique<CrossEntropyKernel<T>>(setup);
  });
}

OpKernels cross_entropy_kernels() { return {{"cross_entropy"}, cross_entropy}; }

}  // namespace jagbench::cuda
