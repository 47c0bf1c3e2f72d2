#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/lookahead.h"
#include "impl/kernels/cpu/row_io.h"
#include "impl/kernels/cpu/stages.h"
#include "impl/ops/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/pointwise.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// Between the functions of a chain, this many elements stay in L1, unrounded.
constexpr int64_t kBlock = 512;

/// As map_arrays, with several vectors loaded before any is stored, so that their long chains can
/// be interleaved.
template <class A, class Map, class... Sources>
HWY_INLINE void map_interleaved(int64_t count, A* to, const Map& map, const Sources*... from) {
  constexpr int kVectors = 3;
  int64_t i = 0;
  for (; i <= count - kVectors * kLanes<A>; i += kVectors * kLanes<A>) {
    fetch_ahead(kVectors * kLanes<A>, to + i, from + i...);
    Vec<A> results[kVectors];
#pragma GCC unroll 3
    for (int v = 0; v < kVectors; ++v) results[v] = map(load(from + i + v * kLanes<A>)...);
    for (int v = 0; v < kVectors; ++v) store(results[v], to + i + v * kLanes<A>);
  }
  for (; i <= count - kLanes<A>; i += kLanes<A>) store(map(load(from + i)...), to + i);
  if (i < count) store(map(load(from + i, Partial{count - i})...), to + i, Partial{count - i});
}

/// GELU's tanh form is x times the logistic function of x (kGeluLinear + kGeluCubic x^2).
constexpr double kGeluLinear = M_2_SQRTPI * M_SQRT2;
constexpr double kGeluCubic = 0.044715 * kGeluLinear;

template <class V>
HWY_INLINE V gelu_tanh_divisor(V x) {
  return logistic_divisor(hn::Mul(x, polynomial(hn::Mul(x, x), kGeluLinear, kGeluCubic)));
}

template <class A>
void apply(Function function, const A* x, A* y, int64_t count) {
  using V = Vec<A>;
  const auto each = [=](const auto& map) HWY_ATTR { map_interleaved(count, y, map, x); };
  switch (function) {
    case Function::relu: return each([](V v) HWY_ATTR { return at_least(splat<A>(0), v); });
    case Function::gelu: return each([](V v) HWY_ATTR { return hn::Mul(v, normal_cdf(v)); });
    case Function::silu: return each([](V v) HWY_ATTR { return hn::Div(v, logistic_divisor(v)); });
    case Function::sin: return each([](V v) HWY_ATTR { return sin(v); });
    case Function::cos: return each([](V v) HWY_ATTR { return cos(v); });
    case Function::exp: return each([](V v) HWY_ATTR { return exp(v); });
    case Function::gelu_tanh:
      return each([](V v) HWY_ATTR { return hn::Div(v, gelu_tanh_divisor(v)); });
  }
}

template <class A>
void apply_gate(A* gates, const A* values, int64_t count) {
  map_interleaved(
      count, gates,
      [](Vec<A> gate, Vec<A> value)
          HWY_ATTR { return hn::Mul(hn::Div(gate, logistic_divisor(gate)), value); },
      gates, values);
}

/// The gradient of `function`'s argument `x`, from that of its result.
template <class A>
void apply_backward(Function function, const A* x, const A* grad_y, A* grad_x, int64_t count) {
  using V = Vec<A>;
  const auto each = [=](const auto& map)
                        HWY_ATTR { map_interleaved(count, grad_x, map, x, grad_y); };
  switch (function) {
    case Function::relu:
      return each([](V v, V g) HWY_ATTR { return hn::IfThenZeroElse(hn::Le(v, splat<A>(0)), g); });
    case Function::gelu:
      return each([](V v, V g) HWY_ATTR {
        const V density = hn::Mul(bell(v), splat<A>(M_2_SQRTPI * M_SQRT1_2 / 2));
        return hn::Mul(g, hn::MulAdd(v, density, normal_cdf(v)));
      });
    case Function::silu:
      return each([](V v, V g) HWY_ATTR {
        const V one = splat<A>(1);
        const V gate = hn::Div(one, logistic_divisor(v));
        return hn::Mul(g, hn::Mul(gate, hn::MulAdd(v, hn::Sub(one, gate), one)));
      });
    case Function::sin: return each([](V v, V g) HWY_ATTR { return hn::Mul(g, cos(v)); });
    case Function::cos: return each([](V v, V g) HWY_ATTR { return hn::Mul(hn::Neg(g), sin(v)); });
    case Function::exp: return each([](V v, V g) HWY_ATTR { return hn::Mul(g, exp(v)); });
    case Function::gelu_tanh:
      return each([](V v, V g) HWY_ATTR {
        const V one = splat<A>(1);
        const V gate = hn::Div(one, gelu_tanh_divisor(v));
        // Long before this the gate is 0 or 1, and an infinite square would make a NaN of it.
        const V square = at_most(splat<A>(1e4), hn::Mul(v, v));
        const V slope = hn::Mul(hn::Mul(gate, hn::Sub(one, gate)),
                                polynomial(square, kGeluLinear, 3 * kGeluCubic));
        return hn::Mul(g, hn::MulAdd(v, slope, gate));
      });
  }
}

double element_ns(const std::vector<Function>& functions) {
  return 0.05 + 0.25 * static_cast<double>(std::ssize(functions) -
                                           std::ranges::count(functions, Function::relu));
}

template <class A>
class PointwiseKernel final : public Kernel {
 public:
  PointwiseKernel(const KernelSetup& setup, std::vector<Function> functions)
      : functions_(std::move(functions)),
        element_ns_(element_ns(functions_)),
        io_(setup, {"x", "y"}, Needs::elements) {}

  void launch(const Launch& launch) override {
    io_.bind(launch);
    io_.schedule_elements(element_ns_).run([&](int part, const Piece& piece) HWY_ATTR {
      io_.for_each_chunk(piece, [&](const Piece& chunk) HWY_ATTR {
        A* y = io_.target(kY, part, chunk);
        evaluate(io_.read(kX, part, chunk), y, chunk.size() * io_.unit_width());
        io_.commit(kY, part, chunk, y);
      });
    });
  }

 private:
  enum : size_t { kX, kY };

  void evaluate(const A* x, A* y, int64_t count) const {
    if (functions_.size() == 1) return apply(functions_[0], x, y, count);
    HWY_ALIGN A block[kBlock];
    for (int64_t done = 0; done < count; done += kBlock) {
      const int64_t size = std::min(kBlock, count - done);
      apply(functions_.front(), x + done, block, size);
      for (size_t i = 1; i + 1 < functions_.size(); ++i) apply(functions_[i], block, block, size);
      apply(functions_.back(), block, y + done, size);
    }
  }

  std::vector<Function> functions_;
  double element_ns_;
  RowIO<A> io_;
};

template <class A>
class PointwiseBackwardKernel final : public Kernel {
 public:
  PointwiseBackwardKernel(const KernelSetup& setup, std::vector<Function> functions)
      : functions_(std::move(functions)),
        element_ns_(2 * element_ns(functions_)),
        io_(setup, {"x", "grad_y", "grad_x"}, Needs::elements),
        stages_(setup.allocator, setup.threads.count, (std::ssize(functions_) - 1) * kBlock) {}

  void launch(const Launch& launch) override {
    io_.bind(launch);
    io_.schedule_elements(element_ns_).run([&](int part, const Piece& piece) HWY_ATTR {
      io_.for_each_chunk(piece, [&](const Piece& chunk) HWY_ATTR {
        const A* x = io_.read(kX, part, chunk);
        const A* grad_y = io_.read(kGradY, part, chunk);
        A* grad_x = io_.target(kGradX, part, chunk);
        const int64_t count = chunk.size() * io_.unit_width();
        const int64_t step = functions_.size() == 1 ? count : kBlock;
        for (int64_t done = 0; done < count; done += step) {
          differentiate(x + done, grad_y + done, grad_x + done, std::min(step, count - done),
                        stages_[part]);
        }
        io_.commit(kGradX, part, chunk, grad_x);
      });
    });
  }

 private:
  enum : size_t { kX, kGradY, kGradX };

  /// Works out each function's argument again, and then goes back through them.
  void differentiate(const A* x, const A* grad_y, A* grad_x, int64_t count, A* stages) const {
    const auto argument = [&](size_t i) { return i == 0 ? x : stages + (i - 1) * kBlock; };
    for (size_t i = 0; i + 1 < functions_.size(); ++i)
      apply(functions_[i], argument(i), stages + i * kBlock, count);
    for (size_t i = functions_.size(); i-- > 0; grad_y = grad_x)
      apply_backward(functions_[i], argument(i), grad_y, grad_x, count);
  }

  std::vector<Function> functions_;
  double element_ns_;
  RowIO<A> io_;
  Scratch<A> stages_;
};

Routines<Apply> make_apply() { return {apply<float>, apply<double>}; }

Routines<Gate> make_gate() { return {apply_gate<float>, apply_gate<double>}; }

KernelPtr make_pointwise(const KernelSetup& setup, const std::vector<Function>& functions) {
  return make_for_dtype<PointwiseKernel>(setup, functions);
}

KernelPtr make_pointwise_backward(const KernelSetup& setup,
                                  const std::vector<Function>& functions) {
  return make_for_dtype<PointwiseBackwardKernel>(setup, functions);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_apply);

Routines<Apply> pointwise_routines() { return HWY_DYNAMIC_DISPATCH(make_apply)(); }

HWY_EXPORT(make_gate);
Routines<Gate> gate_routines() { return HWY_DYNAMIC_DISPATCH(make_gate)(); }

HWY_EXPORT(make_pointwise);

KernelPtr pointwise(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_pointwise)(setup, functions_of(setup.problem));
}

HWY_EXPORT(make_pointwise_backward);

KernelPtr pointwise_backward(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_pointwise_backward)(setup, functions_of(setup.problem));
}

OpKernels pointwise_kernels() {
  return {{"relu", "gelu", "silu", "sin", "cos", "exp", "chain"}, pointwise, pointwise_backward};
}

}  // namespace jagbench::cpu
#endif
