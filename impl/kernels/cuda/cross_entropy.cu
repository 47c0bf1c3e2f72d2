#include "impl/kernels/cuda/row_teams.cuh"
#include "impl/kernels/cuda/states.cuh"

namespace jagbench::cuda {
namespace {

/// Warps add to one of these each, since atomic additions to one address take turns. In double,
/// their order cannot be seen in the result.
constexpr int kTallies = 256;

struct Tally {
  double loss;
  double rows;
};

JAGBENCH_DEVICE Tally sum_over_warp(Tally tally, int first_step) {
  for (int step = first_step; step < kWarp; step *= 2) {
    const Tally other = shuffle(tally, lane_index() ^ step);
    tally = {tally.loss + other.loss, tally.rows + other.rows};
  }
  return tally;
}

/// On logits and target. An ignored row, padding or not, is computed like any other and then left
/// out.
template <class T>
struct RowLoss {
  Tally* tallies;
  int64_t ignored;

  JAGBENCH_DEVICE void operator()(const Batch<2>& batch, const RowTeam<T>& team) const {
    const Place place = batch[0].place_of(team.row);
    const T* logits = batch[0].data<const T>(place);
    Exponentials seen = Exponentials::empty();
    team.for_each_pack(
        [&](int64_t /*first*/, int count, const Packs<T, 1>& packs) {
          const auto x = packs[0];
          each<kPackOf<T>>([&](int i) { seen.add(i < count ? x[i] : -INFINITY); });
        },
        logits);
    seen = team.combine(seen, [](Exponentials a, Exponentials b) {
      a.add(b.peak, b.total);
      return a;
    });
    const int64_t target = at(batch[1].data<const int64_t>(place));
    Tally own{};
    if (team.leads() && target != ignored && target >= 0 && target < team.width)
      own = {double{seen.peak} - load_one(logits, target) + logf(seen.checked_total()), 1};
    own = sum_over_warp(own, team.lanes);
    if (lane_index() != 0 || own.rows == 0) return;
    Tally& tally = at(tallies, team.row * team.lanes / kWarp % kTallies);
    atomicAdd(&tally.loss, own.loss);
    atomicAdd(&tally.rows, own.rows);
  }
};

/// Writes the mean, and clears the tallies for the next call.
template <class T>
struct MeanLoss {
  static constexpr int kThreads = kWarp;
  static constexpr int kResident = 1;

  Tally* tallies;
  T* y;

  JAGBENCH_DEVICE void operator()() const {
    Tally all{};
    for (int i = lane_index(); i < kTallies; i += kWarp) {
      all = {all.loss + at(tallies, i).loss, all.rows + at(tallies, i).rows};
      at(tallies, i) = {};
    }
    all = sum_over_warp(all, 1);
    if (lane_index() == 0) store_one(static_cast<float>(all.loss / all.rows), y);
  }
};

template <class T>
class CrossEntropyKernel final : public Kernel {
 public:
  explicit CrossEntropyKernel(const KernelSetup& setup)
      : operands_(setup, "logits", "target"),
        tallies_(workspace(setup, {kTallies, 2}, DType::f64)),
        ignored_(static_cast<int64_t>(setup.problem.param<double>("ignore_index"))),
        y_(data_of<T>(setup, "y")) {
    set_to_zero(tallies_);
  }

  void launch(const Launch& launch) override {
    run_over_rows<T>(RowLoss<T>{tallies_.data_as<Tally>(), ignored_}, operands_(launch));
  }
  void finish() override { run(MeanLoss<T>{tallies_.data_as<Tally>(), y_}, 1); }

 private:
  Operands<2> operands_;
  Tensor tallies_;
  int64_t ignored_;
  T* y_;
};

}  // namespace

KernelPtr cross_entropy(const KernelSetup& setup) {
  return with_float_type(setup.problem.dtype(), [&]<class T>(T /*type*/) -> KernelPtr {
    return std::make_unique<CrossEntropyKernel<T>>(setup);
  });
}

OpKernels cross_entropy_kernels() { return {{"cross_entropy"}, cross_entropy}; }

}  // namespace jagbench::cuda
