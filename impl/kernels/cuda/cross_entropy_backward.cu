#include <utility>

#include "impl/kernels/cuda/cross_entropy.cuh"

namespace jagbench::cuda {
namespace {

/// The type that atomicAdd takes.
using RowCount = unsigned long long;

/// On target.
struct CountTargets {
  static constexpr int kThreads = 256;
  static constexpr int kResident = 4;
  /// Several, since atomic additions to one address take turns.
  static constexpr int kRowsAThread = 8;

  Targets targets;
  int64_t rows;
  RowCount* counted;

  JAGBENCH_DEVICE void operator()(const Batch<1>& batch) const {
    const int64_t first = block_index() * (kThreads * kRowsAThread) + thread_index();
    const int64_t* own[kRowsAThread];
    each<kRowsAThread>([&](int i) {
      const int64_t row = first + i * kThreads;
      own[i] = row < rows ? batch[0].data<const int64_t>(batch[0].place_of(row)) : nullptr;
    });
    int64_t loaded[kRowsAThread];
    each<kRowsAThread>([&](int i) { loaded[i] = own[i] != nullptr ? at(own[i]) : -1; });
    int count = 0;
    each<kRowsAThread>([&](int i) { count += targets.counts(loaded[i]) ? 1 : 0; });
    count = sum_across(count, kWarp);
    if (lane_index() == 0 && count > 0) atomicAdd(&at(counted), static_cast<RowCount>(count));
  }
};

/// On logits, target, grad_logits and, unless the losses were averaged, grad_y.
template <class T, int kBlockThreads>
struct LogitGradients {
  using Row = LogitRow<T, kBlockThreads>;
  static constexpr int kThreads = kBlockThreads;
  static constexpr int kResident = Row::kResident;
  static constexpr int kPack = kPackOf<T>;

  struct Shared {
    Exponentials exponentials[kThreads / kWarp];
  };

  LogitTeams teams;
  Targets targets;
  /// Both are null unless the losses were averaged.
  const T* grad_mean;
  const RowCount* counted;

  JAGBENCH_DEVICE void operator()(const Batch<4>& batch) const {
    const Row row(teams, batch[0]);
    T* gradients = batch[2].data<T>(row.place());
    const int64_t target = at(batch[1].data<const int64_t>(row.place()));
    const int chosen = targets.counts(target) ? static_cast<int>(target) : -1;
    const float share = grad_mean != nullptr ? load_one(grad_mean) / static_cast<float>(at(counted))
                                             : load_one(batch[3].data<const T>(row.place()));
    const Exponentials seen = row.exponentials(shared_as<Shared>().exponentials);
    const float factor = share / seen.total;
    // A mask of bits, so that an ignored row is exactly 0 whatever it holds, and costs no less.
    const uint32_t kept = chosen >= 0 ? ~0U : 0;
    // From the end, which was read last and is the likeliest to be in the cache still.
    row.template for_each_pack<true>([&](int first, int count, const Pack<T>& pack) {
      Floats<kPack> values = widen(pack);
      each<kPack>([&](int i) { values[i] = expf(values[i] - seen.peak) * factor; });
      if (chosen >= first && chosen < first + kPack)
        each<kPack>([&](int i) { values[i] -= first + i == chosen ? share : 0; });
      Pack<T> result = narrow<T>(values);
      for (uint32_t& word : result.words) word &= kept;
      store(result, gradients + first, count);
    });
  }
};

/// For a mean, every row's gradient is divided by the count of the whole batch, so a first round
/// only counts.
template <class T>
class CrossEntropyBackwardKernel final : public Kernel {
 public:
  explicit CrossEntropyBackwardKernel(const KernelSetup& setup)
      : averaged_(is_averaged(setup)),
        operands_(setup, "logits", "target", "grad_logits", averaged_ ? "target" : "grad_y"),
        targets_(setup),
        grad_mean_(data_of<T>(setup, "grad_y")) {
    if (averaged_) counted_ = workspace(setup, {1}, DType::i64);
  }

  void begin() override {
    counting_ = averaged_;
    set_to_zero(counted_);
  }
  bool wants_another_round() override { return std::exchange(counting_, false); }

  void launch(const Launch& launch) override {
    std::array<Segments, 4> picked = operands_(launch);
    const int64_t rows = picked[0].total_rows();
    auto* counted = counted_.data_as<RowCount>();
    if (counting_) {
      return run(CountTargets{targets_, rows, counted},
                 ceil_div(rows, CountTargets::kThreads * CountTargets::kRowsAThread), Launch{},
                 merged(std::array{picked[1]}));
    }
    if (averaged_) picked[3] = rows_like(picked[3], nullptr, 0);
    const LogitTeams teams(rows, targets_.classes, kPackOf<T>);
    run_over_logits(teams, picked, [&]<class Threads>(Threads /*threads*/) {
      return LogitGradients<T, Threads::value>{teams, targets_, grad_mean_, counted};
    });
  }

 private:
  bool averaged_;
  Operands<4> operands_;
  Targets targets_;
  const T* grad_mean_;
  Tensor counted_;
  bool counting_ = false;
};

}  // namespace

KernelPtr cross_entropy_backward(const KernelSetup& setup) {
  return with_float_type(setup.problem.dtype(), [&]<class T>(T /*type*/) -> KernelPtr {
    return std::make_unique<CrossEntropyBackwardKernel<T>>(setup);
  });
}

OpKernels cross_entropy_backward_kernels() {
  return {{"cross_entropy"}, nullptr, cross_entropy_backward};
}

}  // namespace jagbench::cuda
