#include <numeric>

#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/lstm_cell.h"
#include "impl/kernels/cpu/packed_weight.h"

namespace jagbench::cpu {
namespace {

constexpr int kGates = 4;
/// Items that step together. More would gain nothing, and their state would leave the cache.
constexpr int64_t kMostItems = 4 * kBlockRows;
/// Rows whose inputs are projected in one GEMM, ahead of their steps.
constexpr int64_t kMostRows = kMostItems;

template <class A>
std::vector<PackedWeight<A>> gate_weights(const KernelSetup& setup, const char* weight,
                                          const char* bias, int64_t units) {
  std::vector<PackedWeight<A>> gates;
  gates.reserve(kGates);
  for (int gate = 0; gate < kGates; ++gate)
    gates.push_back(PackedWeight<A>::of_layer(setup, weight, bias, gate * units, units));
  return gates;
}

/// Runs a launch as a packed sequence: its segments sorted from the longest down, and its rows
/// time-major, so that each step is one GEMM over the segments that are still going. In a padded
/// launch they all go to the end, and the mask holds their state.
template <class A>
class LstmKernel final : public Kernel {
 public:
  explicit LstmKernel(const KernelSetup& setup)
      : x_(setup.ragged("x")),
        y_(setup.ragged("y")),
        dtype_(setup.problem.dtype()),
        width_(setup.problem.input("x").shape[0]),
        units_(setup.problem.input("w_hh").shape[1]),
        gate_step_(round_up(units_, kLineElements<A>)),
        threads_(setup.threads),
        step_cell_(cell_routines().of<A>()),
        from_input_(gate_weights<A>(setup, "w_ih", "bias", units_)),
        from_state_(gate_weights<A>(setup, "w_hh", "", units_)),
        last_h_(setup, "h", units_),
        last_c_(setup, "c", units_),
        order_(setup.allocator, 1, setup.largest_launch.segments),
        packed_(setup.allocator, 1, std::min(kMostRows, setup.largest_launch.rows), width_),
        gates_(setup.allocator, 1, std::min(kMostRows, setup.largest_launch.rows),
               kGates * gate_step_),
        state_(setup.allocator, 3, std::min(kMostItems, setup.largest_launch.segments), units_) {}

  void begin() override {
    for (const auto* weights : {&from_input_, &from_state_}) {
      for (const PackedWeight<A>& gate : *weights) gate.pack(threads_);
    }
  }

  void launch(const Launch& launch) override {
    const Segments& x = launch.operands[x_];
    int64_t* order = order_[0];
    std::iota(order, order + x.count, 0);
    std::sort(order, order + x.count, [&](int64_t a, int64_t b) {
      return std::pair(x.rows(b), a) < std::pair(x.rows(a), b);
    });
    for (int64_t first = 0; first < x.count; first += kMostItems)
      run_together(launch, {order + first, order + std::min(first + kMostItems, x.count)});
  }

 private:
  using Order = std::span<const int64_t>;
  /// Sheets 0 and 1 of the state take turns to hold h.
  static constexpr int kCell = 2;

  /// Rows [first_row, end_row) by units [first_unit, end_unit).
  struct Share {
    int64_t first_row;
    int64_t end_row;
    int64_t first_unit;
    int64_t end_unit;
  };

  /// Drops the segments that have ended by `step`.
  static Order going_at(const Segments& x, Order segments, int64_t step) {
    while (!segments.empty() && x.rows(segments.back()) <= step)
      segments = segments.first(segments.size() - 1);
    return segments;
  }

  void run_together(const Launch& launch, const Order all) const {
    const Segments& x = launch.operands[x_];
    for (const int sheet : {0, kCell})
      std::fill_n(state_.row(sheet), std::ssize(all) * state_.step(), 0);
    int64_t step = 0;
    for (Order going = going_at(x, all, 0); !going.empty();) {
      const int64_t end = project(x, going, step);
      for (int64_t row = 0; step < end; going = going_at(x, going, ++step)) {
        do_step(launch, going, step, row);
        row += std::ssize(going);
      }
    }
    for (int64_t i = 0; i < std::ssize(all); ++i) {
      const int64_t segment = all[static_cast<size_t>(i)];
      last_h_.write(launch.item(segment), state_.row(x.rows(segment) % 2, i));
      last_c_.write(launch.item(segment), state_.row(kCell, i));
    }
  }

  /// Packs the rows of as many steps as fit, starts their gates, and returns the step after them.
  int64_t project(const Segments& x, Order going, int64_t step) const {
    int64_t rows = 0;
    for (; !going.empty() && rows + std::ssize(going) <= kMostRows;
         going = going_at(x, going, ++step)) {
      for (const int64_t segment : going)
        load_block(view_of(x, segment, dtype_).at(step), 1, width_, packed_.row(0, rows++), 0);
    }
    share_out(rows, from_input_[0].row_ns(), [&](const Share& share) {
      multiply(from_input_, packed_.row(0), packed_.step(), gates_.row(0), share, false);
    });
    return step;
  }

  void do_step(const Launch& launch, Order going, int64_t step, int64_t first_gate_row) const {
    const Segments& y = launch.operands[y_];
    const int64_t now = step % 2;
    share_out(std::ssize(going), from_state_[0].row_ns(), [&](const Share& share) {
      multiply(from_state_, state_.row(now), state_.step(), gates_.row(0, first_gate_row), share,
               true);
      const int64_t unit = share.first_unit;
      const int64_t units = share.end_unit - unit;
      for (int64_t i = share.first_row; i < share.end_row; ++i) {
        const int64_t segment = going[static_cast<size_t>(i)];
        const uint8_t* mask = y.mask_of(segment, step);
        A* h = state_.row(1 - now, i) + unit;
        step_cell_({gates_.row(0, first_gate_row + i) + unit, gate_step_, units,
                    state_.row(kCell, i) + unit, state_.row(now, i) + unit, h,
                    mask == nullptr || *mask != 0});
        store_block(h, 0, 1, units, view_of(y, segment, dtype_).at(step, unit));
      }
    });
  }

  /// Threads share the units first, so that each keeps its own part of the weights in cache from
  /// step to step, and the rows only when there are too few of those.
  template <class Visit>
  void share_out(int64_t rows, double gate_row_ns, const Visit& visit) const {
    const int64_t grain = std::max(from_state_[0].panel_columns(), kLineElements<A>);
    const int64_t grains = ceil_div(units_, grain);
    // A lone row waits for the weights about as long as a tile of them does.
    const int wanted = parts_for(threads_, kGates * gate_row_ns * static_cast<double>(rows + 2));
    const int64_t across = std::min<int64_t>(wanted, grains);
    const int64_t down = std::min(wanted / across, rows);
    for_each_part(threads_, static_cast<int>(across * down), [&](int part) {
      const int64_t column = part % across;
      const int64_t row = part / across;
      visit(Share{rows * row / down, rows * (row + 1) / down, grains * column / across * grain,
                  std::min(units_, grains * (column + 1) / across * grain)});
    });
  }

  void multiply(const std::vector<PackedWeight<A>>& weights, const A* left, int64_t left_step,
                A* gates, const Share& share, bool accumulate) const {
    gates += share.first_row * gates_.step();
    for (const PackedWeight<A>& weight : weights) {
      weight.multiply(left + share.first_row * left_step, left_step,
                      share.end_row - share.first_row, gates, gates_.step(), accumulate,
                      share.first_unit / weight.panel_columns(),
                      ceil_div(share.end_unit, weight.panel_columns()));
      gates += gate_step_;
    }
  }

  size_t x_;
  size_t y_;
  DType dtype_;
  int64_t width_;
  int64_t units_;
  int64_t gate_step_;
  Threads threads_;
  StepCell<A> step_cell_;
  std::vector<PackedWeight<A>> from_input_;
  std::vector<PackedWeight<A>> from_state_;
  DenseRows<A> last_h_;
  DenseRows<A> last_c_;
  Scratch<int64_t> order_;
  Sheets<A> packed_;
  Sheets<A> gates_;
  Sheets<A> state_;
};

}  // namespace

KernelPtr lstm(const KernelSetup& setup) { return make_for_dtype<LstmKernel>(setup); }

OpKernels lstm_kernels() { return {{"lstm"}, lstm}; }

}  // namespace jagbench::cpu
