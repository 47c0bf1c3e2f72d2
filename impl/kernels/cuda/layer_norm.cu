// layer_norm and rms_norm, which differ only in whether a row's mean is taken away.
#include <cmath>

#include "impl/kernels/cuda/column_sums.h"
#include "impl/kernels/cuda/stages.h"
#include "impl/kernels/cuda/wide_rows.cuh"

namespace jagbench::cuda {
namespace {

/// Of the `x` of a row's values. In two passes, since a large mean would swamp a sum of squares.
template <class T, class Row>
JAGBENCH_DEVICE RowScale scale_of(const RowTeam<T>& team, const Row& row,
                                  const Normalisation& how) {
  float mean = 0;
  if (how.kind == Norm::layer) {
    mean = means_across<0>(
        team, row.sum([](const auto& value, int i) { return Floats<1>{value.x[i]}; }))[0];
  }
  const Floats<1> squares = row.sum([&](const auto& value, int i) {
    return Floats<1>{(value.x[i] - mean) * (value.x[i] - mean)};
  });
  return {mean, 1 / sqrtf(means_across<1>(team, squares)[0] + how.eps)};
}

/// On x and y. `kResidual` is a constant so that a plain norm spends no registers on a branch.
template <class T, template <class, class> class Row, bool kResidual>
struct Forward {
  using Values = Floats<kPackOf<T>>;

  Normalisation how;
  Residual residual;

  /// Of x and any branch.
  struct Value {
    static constexpr int kRows = kResidual ? 2 : 1;

    Values x;

    static JAGBENCH_DEVICE Value of(const Packs<T, kRows>& packs) {
      return {kResidual ? packs[0] + packs[kRows - 1] : packs[0]};
    }
  };

  static constexpr int kResident = Row<T, Value>::kResident;

  JAGBENCH_DEVICE Row<T, Value> open(const RowTeam<T>& team, const T* x) const {
    if constexpr (kResidual) {
      const int64_t before = team.row * team.width;
      const auto* branch = reinterpret_cast<const T*>(residual.branch);
      const Row<T, Value> row(team, x, branch != nullptr ? branch + before : nullptr);
      if (residual.sum != nullptr) {
        row.write(reinterpret_cast<T*>(residual.sum) + before,
                  [](const Value& value, auto /*fetch*/) { return value.x; });
      }
      return row;
    } else {
      return Row<T, Value>(team, x);
    }
  }

  JAGBENCH_DEVICE void operator()(const Batch<2>& batch, const RowTeam<T>& team) const {
    const Place place = batch[0].place_of(team.row);
    const Row<T, Value> row = open(team, batch[0].data<const T>(place));
    const RowScale scale = scale_of(team, row, how);
    const auto write = [&](auto shifts_from) {
      row.write(batch[1].data<T>(place), [&](const Value& value, auto fetch) {
        const Values weights = fetch(reinterpret_cast<const T*>(how.weight));
        const Values shifts = shifts_from(fetch);
        return Values::of([&](int i) {
          return (value.x[i] - scale.mean) * scale.inverse_deviation * weights[i] + shifts[i];
        });
      });
    };
    // One choice for the whole row, since a branch between two loads would put them in series.
    if (how.bias != nullptr) {
      write([&](auto fetch) { return fetch(reinterpret_cast<const T*>(how.bias)); });
    } else {
      write([](auto /*fetch*/) { return Values{}; });
    }
  }
};

/// On x, grad_y and grad_x.
template <class T, template <class, class> class Row>
struct Backward {
  Normalisation how;
  RowScale* scales;

  /// Of x, grad_y and the weight.
  struct Value {
    static constexpr int kRows = 3;

    Floats<kPackOf<T>> x;
    Floats<kPackOf<T>> weighted;

    static JAGBENCH_DEVICE Value of(const Packs<T, 3>& packs) {
      const auto grad_y = packs[1];
      const auto weights = packs[2];
      return {packs[0], Floats<kPackOf<T>>::of([&](int i) { return grad_y[i] * weights[i]; })};
    }
  };

  static constexpr int kResident = Row<T, Value>::kResident;

  JAGBENCH_DEVICE void operator()(const Batch<3>& batch, const RowTeam<T>& team) const {
    const Place place = batch[0].place_of(team.row);
    const Row<T, Value> row(team, batch[0].data<const T>(place), batch[1].data<const T>(place),
                            reinterpret_cast<const T*>(how.weight));
    const RowScale scale = scale_of(team, row, how);
    if (team.leads()) at(scales, team.row) = scale;

    const auto unit = [&](const Value& value, int i) {
      return (value.x[i] - scale.mean) * scale.inverse_deviation;
    };
    const Floats<2> means = means_across<2>(team, row.sum([&](const Value& value, int i) {
      return Floats<2>{value.weighted[i], value.weighted[i] * unit(value, i)};
    }));
    const float level = how.kind == Norm::layer ? means[0] : 0;
    const float slope = means[1];
    row.write(batch[2].data<T>(place), [&](const Value& value, auto /*fetch*/) {
      return Floats<kPackOf<T>>::of([&](int i) {
        return (value.weighted[i] - level - unit(value, i) * slope) * scale.inverse_deviation;
      });
    });
  }
};

class BackwardKernel final : public Kernel {
 public:
  BackwardKernel(const KernelSetup& setup, Norm norm)
      : dtype_(setup.problem.dtype()),
        how_(setup, norm),
        operands_(setup, "x", "grad_y", "grad_x"),
        scales_(workspace(setup, {setup.largest_launch.rows, 2}, DType::f32)),
        sums_(setup, width_of(setup, "x"), setup.dense("grad_bias"), setup.dense("grad_weight"),
              false) {}

  void launch(const Launch& launch) override {
    const auto operands = operands_(launch);
    auto* scales = scales_.data_as<RowScale>();
    with_float_type(dtype_, [&]<class T>(T /*type*/) {
      can_hold_rows<T>(operands, {how_.weight})
          ? run_over_wide_rows<T>(Backward<T, HeldRow>{how_, scales}, operands)
          : run_over_wide_rows<T>(Backward<T, RereadRow>{how_, scales}, operands);
    });
    sums_.add(launch, operands[1], operands[0], scales);
  }
  void finish() override { sums_.finish(); }

 private:
  DType dtype_;
  Normalisation how_;
  Operands<3> operands_;
  Tensor scales_;
  ColumnSums sums_;
};

template <Norm kNorm>
KernelPtr norm_forward(const KernelSetup& setup) {
  return launching([dtype = setup.problem.dtype(), how = Normalisation(setup, kNorm),
                    operands = Operands<2>(setup, "x", "y")](const Launch& launch) {
    const auto [x, y] = operands(launch);
    normalise(dtype, how, x, {}, y);
  });
}

template <Norm kNorm>
KernelPtr norm_backward(const KernelSetup& setup) {
  return std::make_unique<BackwardKernel>(setup, kNorm);
}

}  // namespace

void normalise(DType dtype, const Normalisation& how, const Segments& x, const Residual& residual,
               const Segments& y) {
  const std::array operands{x, y};
  with_float_type(dtype, [&]<class T>(T /*type*/) {
    if (!can_hold_rows<T>(operands, {how.weight, how.bias, residual.branch, residual.sum}))
      return run_over_wide_rows<T>(Forward<T, RereadRow, true>{how, residual}, operands);
    residual.branch != nullptr
        ? run_over_wide_rows<T>(Forward<T, HeldRow, true>{how, residual}, operands)
        : run_over_wide_rows<T>(Forward<T, HeldRow, false>{how, residual}, operands);
  });
}

OpKernels layer_norm_kernels() {
  return {{"layer_norm"}, norm_forward<Norm::layer>, norm_backward<Norm::layer>};
}

OpKernels rms_norm_kernels() {
  return {{"rms_norm"}, norm_forward<Norm::rms>, norm_backward<Norm::rms>};
}

}  // namespace jagbench::cuda
