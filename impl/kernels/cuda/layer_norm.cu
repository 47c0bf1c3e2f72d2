// A row is read once from memory. It is then held in registers, or read again from L1 for each
// pass.
#include "impl/kernels/cuda/column_sums.h"
#include "impl/kernels/cuda/row_teams.cuh"
#include "impl/kernels/cuda/stages.h"

namespace jagbench::cuda {
namespace {

/// The mean of `term(x + branch)` across a row. `branch` may be null.
template <class T, class Term>
JAGBENCH_DEVICE float mean_across(const RowTeam<T>& team, const T* x, const T* branch, Term term) {
  float sum = 0;
  team.for_each_pack(
      [&](int64_t /*first*/, int count, const Packs<T, 2>& packs) {
        const auto own = packs[0];
        const auto added = packs[1];
        each<kPackOf<T>>([&](int i) { sum += i < count ? term(own[i] + added[i]) : 0; });
      },
      x, branch);
  return team.sum(sum) / static_cast<float>(team.width);
}

/// In two passes, since a large mean would swamp a sum of squares.
template <class T>
JAGBENCH_DEVICE RowScale scale_of(const RowTeam<T>& team, const T* x, const T* branch, float eps) {
  const float mean = mean_across(team, x, branch, [](float value) { return value; });
  const float variance =
      mean_across(team, x, branch, [&](float value) { return (value - mean) * (value - mean); });
  return {mean, 1 / sqrtf(variance + eps)};
}

/// On x and y.
template <class T>
struct Forward {
  const T* weight;
  const T* bias;
  const T* branches;
  float eps;

  JAGBENCH_DEVICE void operator()(const Batch<2>& batch, const RowTeam<T>& team) const {
    const Place place = batch[0].place_of(team.row);
    const T* x = batch[0].data<const T>(place);
    const T* branch = branches != nullptr ? branches + team.row * team.width : nullptr;
    T* y = batch[1].data<T>(place);
    const RowScale scale = scale_of(team, x, branch, eps);
    team.for_each_pack(
        [&](int64_t first, int count, const Packs<T, 2>& packs) {
          auto values = packs[0];
          const auto added = packs[1];
          const auto weights = widen(load(weight + first, count));
          const auto shifts = widen(bias != nullptr ? load(bias + first, count) : Pack<T>{});
          each<kPackOf<T>>([&](int i) {
            const float unit = (values[i] + added[i] - scale.mean) * scale.inverse_deviation;
            values[i] = unit * weights[i] + shifts[i];
          });
          store(values, y + first, count);
        },
        x, branch);
  }
};

/// The same for rows of whole packs that a warp's registers can hold.
template <class T>
struct HeldForward : Forward<T> {
  static constexpr int kPack = kPackOf<T>;
  static constexpr int kHeld = 32 / kPack;
  static constexpr int64_t kWidest = kWarp * kHeld * kPack;

  JAGBENCH_DEVICE void operator()(const Batch<2>& batch, const RowTeam<T>& team) const {
    const Place place = batch[0].place_of(team.row);
    const int width = static_cast<int>(team.width);
    const auto each_held = [&](auto visit) {
      each<kHeld>([&](int held) {
        const int column = (team.lane() + held * team.lanes) * kPack;
        if (column < width) visit(held, column);
      });
    };
    const T* x = batch[0].data<const T>(place);
    Pack<T> packs[kHeld] = {};
    each_held([&](int held, int column) { packs[held] = load_whole(x + column); });
    Floats<kPack> values[kHeld];
    each<kHeld>([&](int held) { values[held] = widen(packs[held]); });
    if (this->branches != nullptr) {
      const T* branch = this->branches + team.row * width;
      each_held([&](int held, int column) {
        const Floats<kPack> added = widen(load_whole(branch + column));
        each<kPack>([&](int i) { values[held][i] += added[i]; });
      });
    }

    float sum = 0;
    each<kHeld * kPack>([&](int i) { sum += values[i / kPack][i % kPack]; });
    const float mean = team.sum(sum) / static_cast<float>(width);
    float squares = 0;
    each_held([&](int held, int /*column*/) {
      each<kPack>([&](int i) {
        values[held][i] -= mean;
        squares += values[held][i] * values[held][i];
      });
    });
    const float inverse_deviation =
        1 / sqrtf(team.sum(squares) / static_cast<float>(width) + this->eps);

    T* y = batch[1].data<T>(place);
    each_held([&](int held, int column) {
      const auto weights = widen(load_whole(this->weight + column));
      const auto shifts =
          widen(this->bias != nullptr ? load_whole(this->bias + column) : Pack<T>{});
      store_whole(narrow<T>(Floats<kPack>::of([&](int i) {
                    return values[held][i] * inverse_deviation * weights[i] + shifts[i];
                  })),
                  y + column);
    });
  }
};

/// On x, grad_y and grad_x.
template <class T>
struct Backward {
  const T* weight;
  RowScale* scales;
  float eps;

  JAGBENCH_DEVICE void operator()(const Batch<3>& batch, const RowTeam<T>& team) const {
    const Place place = batch[0].place_of(team.row);
    const T* x = batch[0].data<const T>(place);
    const T* grad_y = batch[1].data<const T>(place);
    T* grad_x = batch[2].data<T>(place);
    const RowScale scale = scale_of<T>(team, x, nullptr, eps);
    if (team.leads()) at(scales, team.row) = scale;

    // Gives `use` the normalised x, and grad_y times the weight.
    const auto for_each_pack = [&](auto use) {
      team.for_each_pack(
          [&](int64_t first, int count, const Packs<T, 3>& packs) {
            auto unit = packs[0];
            auto weighted = packs[1];
            const auto weights = packs[2];
            each<kPackOf<T>>([&](int i) {
              unit[i] = i < count ? (unit[i] - scale.mean) * scale.inverse_deviation : 0;
              weighted[i] *= weights[i];
            });
            use(first, count, unit, weighted);
          },
          x, grad_y, weight);
    };
    float level = 0;
    float slope = 0;
    for_each_pack([&](int64_t /*first*/, int /*count*/, const auto& unit, const auto& weighted) {
      each<kPackOf<T>>([&](int i) {
        level += weighted[i];
        slope += weighted[i] * unit[i];
      });
    });
    level = team.sum(level) / static_cast<float>(team.width);
    slope = team.sum(slope) / static_cast<float>(team.width);
    for_each_pack([&](int64_t first, int count, const auto& unit, auto values) {
      each<kPackOf<T>>([&](int i) {
        values[i] = (values[i] - level - unit[i] * slope) * scale.inverse_deviation;
      });
      store(values, grad_x + first, count);
    });
  }
};

Normalisation normalisation_of(const KernelSetup& setup) {
  return {data_of(setup, "weight"), data_of(setup, "bias"),
          static_cast<float>(setup.problem.param<double>("eps"))};
}

class BackwardKernel final : public Kernel {
 public:
  explicit BackwardKernel(const KernelSetup& setup)
      : dtype_(setup.problem.dtype()),
        how_(normalisation_of(setup)),
        operands_(setup, "x", "grad_y", "grad_x"),
        scales_(workspace(setup, {setup.largest_launch.rows, 2}, DType::f32)),
        sums_(setup, width_of(setup, "x"), setup.dense("grad_bias"), setup.dense("grad_weight"),
              false) {}

  void launch(const Launch& launch) override {
    const auto operands = operands_(launch);
    auto* scales = scales_.data_as<RowScale>();
    with_float_type(dtype_, [&]<class T>(T /*type*/) {
      run_over_rows<T>(Backward<T>{reinterpret_cast<const T*>(how_.weight), scales, how_.eps},
                       operands);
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

}  // namespace

void normalise(DType dtype, const Normalisation& how, const Segments& x, const std::byte* branch,
               const Segments& y) {
  with_float_type(dtype, [&]<class T>(T /*type*/) {
    const auto typed = [](const std::byte* data) { return reinterpret_cast<const T*>(data); };
    const Forward<T> job{typed(how.weight), typed(how.bias), typed(branch), how.eps};
    const bool can_hold_rows = x.row_bytes <= HeldForward<T>::kWidest * int64_t{sizeof(T)} &&
                               has_whole_packs(x) && has_whole_packs(y) &&
                               starts_a_pack(how.weight) && starts_a_pack(how.bias) &&
                               starts_a_pack(branch);
    can_hold_rows ? run_over_rows<T>(HeldForward<T>{job}, std::array{x, y})
                  : run_over_rows<T>(job, std::array{x, y});
  });
}

KernelPtr layer_norm(const KernelSetup& setup) {
  return launching([dtype = setup.problem.dtype(), how = normalisation_of(setup),
                    operands = Operands<2>(setup, "x", "y")](const Launch& launch) {
    const auto [x, y] = operands(launch);
    normalise(dtype, how, x, nullptr, y);
  });
}

KernelPtr layer_norm_backward(const KernelSetup& setup) {
  return std::make_unique<BackwardKernel>(setup);
}

OpKernels layer_norm_kernels() { return {{"layer_norm"}, layer_norm, layer_norm_backward}; }

}  // namespace jagbench::cuda
