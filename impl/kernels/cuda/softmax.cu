#include "impl/kernels/cuda/fold.cuh"
#include "impl/kernels/cuda/states.cuh"

namespace jagbench::cuda {
namespace {

template <int kCount>
struct Totals {
  Exponentials columns[kCount];

  static JAGBENCH_DEVICE Totals empty() {
    Totals none;
    each<kCount>([&](int i) { none.columns[i] = Exponentials::empty(); });
    return none;
  }
  static JAGBENCH_DEVICE Totals merge(Totals a, const Totals& b) {
    each<kCount>([&](int i) { a.columns[i].add(b.columns[i].peak, b.columns[i].total); });
    return a;
  }

  JAGBENCH_DEVICE Floats<kCount> inverses() const {
    return Floats<kCount>::of([&](int i) { return 1 / columns[i].checked_total(); });
  }
};

/// On x and y.
template <class T>
struct Forward : ReadsRows<T> {
  static constexpr bool kRevisits = true;
  using State = Totals<kPackOf<T>>;
  using Values = Floats<kPackOf<T>>;

  JAGBENCH_DEVICE void add(State& state, const LoadedRow<T, 1>& row) const {
    const Values x = row.packs[0];
    each<kPackOf<T>>([&](int i) { state.columns[i].add(row.is_real() ? x[i] : -INFINITY); });
  }
  JAGBENCH_DEVICE void finish(const Batch<2>& batch, const Work& work, const State& total) const {
    const Values inverse = total.inverses();
    this->rewrite(batch, work, [&](const Packs<T, 1>& packs) {
      const Values x = packs[0];
      return Values::of([&](int i) { return expf(x[i] - total.columns[i].peak) * inverse[i]; });
    });
  }
};

/// With the sum of the exponentials times grad_y.
template <int kCount>
struct WeightedTotals {
  Totals<kCount> totals;
  Floats<kCount> weighted;

  static JAGBENCH_DEVICE WeightedTotals empty() { return {Totals<kCount>::empty(), {}}; }
  static JAGBENCH_DEVICE WeightedTotals merge(WeightedTotals a, const WeightedTotals& b) {
    each<kCount>([&](int i) { a.add(i, b.totals.columns[i], b.weighted[i]); });
    return a;
  }

  JAGBENCH_DEVICE void add(int i, Exponentials other, float other_weighted) {
    const Exponentials::Weights weights =
        totals.columns[i].template add<true>(other.peak, other.total);
    weighted[i] = weighted[i] * weights.earlier + other_weighted * weights.added;
  }
};

/// On x, grad_y and grad_x.
template <class T>
struct Backward : ReadsRows<T, 2> {
  static constexpr bool kRevisits = true;
  using State = WeightedTotals<kPackOf<T>>;
  using Values = Floats<kPackOf<T>>;

  JAGBENCH_DEVICE void add(State& state, const LoadedRow<T, 2>& row) const {
    const Values x = row.packs[0];
    const Values grad_y = row.packs[1];
    each<kPackOf<T>>([&](int i) {
      state.add(i, {row.is_real() ? x[i] : -INFINITY, 1}, row.is_real() ? grad_y[i] : 0);
    });
  }
  JAGBENCH_DEVICE void finish(const Batch<3>& batch, const Work& work, const State& total) const {
    const Values inverse = total.totals.inverses();
    const Values mean = Values::of([&](int i) { return total.weighted[i] * inverse[i]; });
    this->rewrite(batch, work, [&](const Packs<T, 2>& packs) {
      const Values x = packs[0];
      const Values grad_y = packs[1];
      return Values::of([&](int i) {
        return expf(x[i] - total.totals.columns[i].peak) * inverse[i] * (grad_y[i] - mean[i]);
      });
    });
  }
};

}  // namespace

KernelPtr softmax(const KernelSetup& setup) {
  return with_float_type(setup.problem.dtype(), [&]<class T>(T /*type*/) {
    return along_items(setup, Fold<Forward<T>>{}, {width_of(setup, "x"), kPackOf<T>}, "x", "y");
  });
}

KernelPtr softmax_backward(const KernelSetup& setup) {
  return with_float_type(setup.problem.dtype(), [&]<class T>(T /*type*/) {
    return along_items(setup, Fold<Backward<T>>{}, {width_of(setup, "x"), kPackOf<T>}, "x",
                       "grad_y", "grad_x");
  });
}

OpKernels softmax_kernels() { return {{"softmax"}, softmax, softmax_backward}; }

}  // namespace jagbench::cuda
