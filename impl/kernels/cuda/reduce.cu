#include "impl/kernels/cuda/fold.cuh"
#include "impl/kernels/cuda/states.cuh"

namespace jagbench::cuda {
namespace {

/// Writes one row of y for each item.
template <class T>
struct ToItemRow : ReadsRows<T> {
  static constexpr bool kRevisits = false;

  T* y;

  JAGBENCH_DEVICE void write(const Batch<1>& batch, const Work& work,
                             const Floats<kPackOf<T>>& values) const {
    if (work.leads())
      this->open(batch, work).columns.store(values, y, batch.item(work.piece.segment));
  }
};

template <class T, template <int> class Kept>
struct Plain : ToItemRow<T> {
  using State = Kept<kPackOf<T>>;

  Divisor divisor;

  JAGBENCH_DEVICE void add(State& state, const LoadedRow<T, 1>& row) const {
    if (row.is_real()) state = State::merge(state, {row.packs[0], 1});
  }
  JAGBENCH_DEVICE void finish(const Batch<1>& batch, const Work& work, State total) const {
    const float by = divisor_for(divisor, total.rows);
    if (divisor != Divisor::one) each<kPackOf<T>>([&](int i) { total.values[i] /= by; });
    this->write(batch, work, total.values);
  }
};

/// Welford's running mean and squared deviations, and Chan's way to merge them.
template <int kCount>
struct Moments {
  Floats<kCount> mean;
  Floats<kCount> squares;
  float rows;

  static JAGBENCH_DEVICE Moments empty() { return {}; }
  static JAGBENCH_DEVICE Moments merge(Moments a, const Moments& b) {
    if (a.rows == 0 || b.rows == 0) return a.rows == 0 ? b : a;
    const float share = b.rows / (a.rows + b.rows);
    each<kCount>([&](int i) {
      const float gap = b.mean[i] - a.mean[i];
      a.mean[i] += gap * share;
      a.squares[i] += b.squares[i] + gap * (gap * share * a.rows);
    });
    a.rows += b.rows;
    return a;
  }
};

template <class T>
struct Variance : ToItemRow<T> {
  using State = Moments<kPackOf<T>>;

  JAGBENCH_DEVICE void add(State& state, const LoadedRow<T, 1>& row) const {
    if (!row.is_real()) return;
    const auto x = row.packs[0];
    const float share = 1 / (state.rows += 1);
    each<kPackOf<T>>([&](int i) {
      const float gap = x[i] - state.mean[i];
      state.mean[i] += gap * share;
      state.squares[i] += gap * (x[i] - state.mean[i]);
    });
  }
  JAGBENCH_DEVICE void finish(const Batch<1>& batch, const Work& work, const State& total) const {
    this->write(batch, work,
                Floats<kPackOf<T>>::of([&](int i) { return total.squares[i] / total.rows; }));
  }
};

}  // namespace

KernelPtr reduce(const KernelSetup& setup) {
  const std::string& name = setup.problem.op->name;
  if (width_of(setup, "x") == 1 && name != "var") return reduce_flat(setup);
  return with_float_type(setup.problem.dtype(), [&]<class T>(T /*type*/) {
    const ToItemRow<T> output{{}, data_of<T>(setup, "y")};
    const auto make = [&]<class Op>(const Op& op) {
      return along_items(setup, Fold<Op>{op}, {width_of(setup, "x"), kPackOf<T>}, "x");
    };
    if (name == "var") return make(Variance<T>{output});
    if (name == "max") return make(Plain<T, Maxima>{output, Divisor::one});
    return make(Plain<T, Sums>{output, divisor_of(name)});
  });
}

OpKernels reduce_kernels() { return {{"sum", "mean", "max", "var", "sentence_embedding"}, reduce}; }

}  // namespace jagbench::cuda
