#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/schedule.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/pointwise.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

template <class In, class Out, class Map>
HWY_INLINE void map_elements(const In* x, Out* y, int64_t count, const Map& map) {
  // Several vectors are loaded before any is stored, so that their long chains can be interleaved.
  for_each_strip<In, 4>(count, [=](int64_t i, auto vectors, auto span) HWY_ATTR {
    Vec<In> results[decltype(vectors)::value];
#pragma GCC unroll 4
    for (int v = 0; v < decltype(vectors)::value; ++v)
      results[v] = map(load(x + i + v * kLanes<In>, span));
    for (int v = 0; v < vectors; ++v) store(results[v], y + i + v * kLanes<In>, span);
  });
}

template <class In, class Out>
void apply(Function function, const In* x, Out* y, int64_t count) {
  using V = Vec<In>;
  switch (function) {
    case Function::relu: return map_elements(x, y, count, [](V v) HWY_ATTR { return relu(v); });
    case Function::gelu: return map_elements(x, y, count, [](V v) HWY_ATTR { return gelu(v); });
    case Function::silu: return map_elements(x, y, count, [](V v) HWY_ATTR { return silu(v); });
    case Function::sin: return map_elements(x, y, count, [](V v) HWY_ATTR { return sin(v); });
    case Function::cos: return map_elements(x, y, count, [](V v) HWY_ATTR { return cos(v); });
    case Function::exp: return map_elements(x, y, count, [](V v) HWY_ATTR { return exp(v); });
  }
}

template <class T>
class PointwiseKernel final : public Kernel {
 public:
  PointwiseKernel(const KernelSetup& setup, std::vector<Function> functions)
      : functions_(std::move(functions)),
        x_(setup.ragged("x")),
        y_(setup.ragged("y")),
        threads_(setup.threads),
        cost_{.unit_ns = 0.05, .units_per_row = setup.problem.input("x").shape.product()} {
    for (const Function function : functions_)
      cost_.unit_ns += function == Function::relu ? 0 : 0.2;
  }

  void launch(const Launch& launch) override {
    const Segments x = launch.operands[x_].merged();
    const Segments y = launch.operands[y_].merged();
    Schedule(x, cost_, threads_).run([&](int /*part*/, const Piece& piece) HWY_ATTR {
      evaluate(x.data<const T>(piece.segment) + piece.begin, y.data<T>(piece.segment) + piece.begin,
               piece.size());
    });
  }

 private:
  void evaluate(const T* x, T* y, int64_t count) const {
    if (functions_.empty()) return static_cast<void>(std::copy_n(x, count, y));
    if (functions_.size() == 1) return apply(functions_[0], x, y, count);
    // A chain passes through memory once: between functions, a block stays in L1 and unrounded.
    constexpr int64_t kBlock = 512;
    HWY_ALIGN Acc<T> block[kBlock];
    for (int64_t done = 0; done < count; done += kBlock) {
      const int64_t size = std::min(kBlock, count - done);
      apply(functions_.front(), x + done, block, size);
      for (size_t i = 1; i + 1 < functions_.size(); ++i) apply(functions_[i], block, block, size);
      apply(functions_.back(), block, y + done, size);
    }
  }

  std::vector<Function> functions_;
  size_t x_;
  size_t y_;
  Threads threads_;
  Cost cost_;
};

std::unique_ptr<Kernel> make_pointwise(const KernelSetup& setup,
                                       const std::vector<Function>& functions) {
  return make_for_dtype<PointwiseKernel>(setup, functions);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_pointwise);

std::unique_ptr<Kernel> pointwise(const KernelSetup& setup,
                                  const std::vector<Function>& functions) {
  return HWY_DYNAMIC_DISPATCH(make_pointwise)(setup, functions);
}

}  // namespace jagbench::cpu
#endif
