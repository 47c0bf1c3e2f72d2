// One product gives the input's part of every row's gates. Then each step is a product over the
// items that are still going, and one kernel for their cells. Items take their slots from the
// longest to the shortest, so those are always the first few.
#include <numeric>

#include "impl/kernels/cuda/launch.cuh"
#include "impl/kernels/cuda/pack.cuh"
#include "impl/kernels/cuda/products.h"
#include "impl/kernels/cuda/stages.h"

namespace jagbench::cuda {
namespace {

JAGBENCH_DEVICE float sigmoid(float x) { return 1 / (1 + expf(-x)); }

/// On y. A thread has one unit of one slot.
template <class T>
struct Step {
  static constexpr int kThreads = 128;
  static constexpr int kResident = 8;

  const T* from_input;
  const float* from_state;
  const T* bias;
  T* hidden;
  float* cell;
  T* last_hidden;
  T* last_cell;
  /// Each slot's segment; null when they are the same.
  const int64_t* order;
  int64_t units;
  int64_t slots;
  int64_t step;

  JAGBENCH_DEVICE void operator()(const Batch<1>& batch) const {
    const int64_t index = block_index() * kThreads + thread_index();
    if (index >= slots * units) return;
    const int64_t slot = index / units;
    const int64_t unit = index - slot * units;
    const int64_t segment = order != nullptr ? at(order, slot) : slot;
    const Rows& y = batch[0];
    const auto gate = Floats<4>::of([&](int which) {
      const int64_t column = which * units + unit;
      return load_one(from_input, (y.before(segment) + step) * 4 * units + column) +
             (step > 0 ? at(from_state, slot * 4 * units + column) : 0) +
             (bias != nullptr ? load_one(bias, column) : 0);
    });
    const float c =
        sigmoid(gate[1]) * (step > 0 ? at(cell, index) : 0) + sigmoid(gate[0]) * tanhf(gate[2]);
    const float h = sigmoid(gate[3]) * tanhf(c);
    at(cell, index) = c;
    store_one(h, hidden, index);
    store_one(h, y.data<T>(segment, step), unit);

    // A padded item goes on, but its state is taken where its mask ends.
    const uint8_t* mask = y.mask_of(segment);
    if (!is_real(mask, step) || (step + 1 < y.rows(segment) && is_real(mask, step + 1))) return;
    store_one(h, last_hidden, batch.item(segment) * units + unit);
    store_one(c, last_cell, batch.item(segment) * units + unit);
  }
};

template <class T>
class LstmKernel final : public Kernel {
 public:
  explicit LstmKernel(const KernelSetup& setup)
      : operands_(setup, "x", "y"),
        dense_x_(setup, "x", false),
        w_ih_(setup.dense("w_ih")),
        w_hh_(setup.dense("w_hh")),
        bias_(data_of<T>(setup, "bias")),
        last_hidden_(setup.dense("h")),
        last_cell_(setup.dense("c")),
        units_(width_of(setup, "y")),
        from_input_(workspace(setup, {setup.largest_launch.rows, 4 * units_}, w_ih_.dtype())),
        from_state_(workspace(setup, {setup.largest_launch.segments, 4 * units_}, DType::f32)),
        hidden_(workspace(setup, {setup.largest_launch.segments, units_}, w_ih_.dtype())),
        cell_(workspace(setup, {setup.largest_launch.segments, units_}, DType::f32)),
        gpu_order_(setup, setup.largest_launch.segments) {
    order_.reserve(static_cast<size_t>(setup.largest_launch.segments));
    const std::vector<int64_t>& lengths = setup.problem.lengths.values();
    has_empty_item_ = std::find(lengths.begin(), lengths.end(), 0) != lengths.end();
  }

  void begin() override {
    if (!has_empty_item_) return;
    set_to_zero(last_hidden_);
    set_to_zero(last_cell_);
  }

  void launch(const Launch& launch) override {
    const std::array<Segments, 2> operands = operands_(launch);
    const Segments& x = operands[0];
    if (x.total_rows() == 0) return;
    project(dense_x_(x).base, x.total_rows(), w_ih_, from_input_);
    Step<T> step{from_input_.data_as<T>(),
                 from_state_.data_as<float>(),
                 bias_,
                 hidden_.data_as<T>(),
                 cell_.data_as<float>(),
                 last_hidden_.data_as<T>(),
                 last_cell_.data_as<T>(),
                 sort_longest_first(x),
                 units_,
                 x.count,
                 0};
    for (; step.step < x.rows(order_.front()); ++step.step) {
      while (x.rows(order_[static_cast<size_t>(step.slots - 1)]) <= step.step) --step.slots;
      if (step.step > 0) project(hidden_.data(), step.slots, w_hh_, from_state_);
      run(step, ceil_div(step.slots * units_, Step<T>::kThreads), launch, std::array{operands[1]});
    }
  }

 private:
  void project(const std::byte* from, int64_t rows, const Tensor& weight, const Tensor& to) const {
    const int64_t depth = weight.shape()[1];
    multiply({rows, 4 * units_, depth, {from, depth}, {weight.data(), depth, true}, to.data()},
             {weight.dtype(), to.dtype()});
  }

  /// Returns the order on the GPU, or null if all are as long.
  const int64_t* sort_longest_first(const Segments& x) {
    order_.resize(static_cast<size_t>(x.count));
    std::iota(order_.begin(), order_.end(), 0);
    if (x.offsets == nullptr) return nullptr;
    std::sort(order_.begin(), order_.end(),
              [&](int64_t a, int64_t b) { return x.rows(a) > x.rows(b); });
    return gpu_order_.write(order_, x.starts == nullptr);
  }

  Operands<2> operands_;
  DenseRows dense_x_;
  Tensor w_ih_;
  Tensor w_hh_;
  const T* bias_;
  Tensor last_hidden_;
  Tensor last_cell_;
  int64_t units_;
  Tensor from_input_;
  Tensor from_state_;
  Tensor hidden_;
  Tensor cell_;
  WordTable gpu_order_;
  std::vector<int64_t> order_;
  bool has_empty_item_;
};

}  // namespace

KernelPtr lstm(const KernelSetup& setup) {
  return with_float_type(setup.problem.dtype(), [&]<class T>(T /*type*/) -> KernelPtr {
    return std::make_unique<LstmKernel<T>>(setup);
  });
}

OpKernels lstm_kernels() { return {{"lstm"}, lstm}; }

}  // namespace jagbench::cuda
