#include "impl/ops/adamw.h"

#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/lookahead.h"
#include "impl/kernels/cpu/row_io.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/adamw.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

template <class A>
class AdamWKernel final : public Kernel {
 public:
  explicit AdamWKernel(const KernelSetup& setup)
      : coefficients_(setup.problem),
        io_(setup, {"param", "exp_avg", "exp_avg_sq", "grad"}, Needs::elements) {}

  void launch(const Launch& launch) override {
    io_.bind(launch);
    io_.schedule_elements(0.4).run([&](int part, const Piece& piece) HWY_ATTR {
      io_.for_each_chunk(piece, [&](const Piece& chunk) HWY_ATTR {
        A* state[kGrad];
        for (size_t port = 0; port < kGrad; ++port) state[port] = io_.modify(port, part, chunk);
        update(state[kParam], state[kMean], state[kSquares], io_.read(kGrad, part, chunk),
               chunk.size() * io_.unit_width());
        for (size_t port = 0; port < kGrad; ++port) io_.commit(port, part, chunk, state[port]);
      });
    });
  }

 private:
  enum : size_t { kParam, kMean, kSquares, kGrad };

  void update(A* param, A* mean, A* squares, const A* grad, int64_t count) const {
    using V = Vec<A>;
    const AdamWCoefficients& c = coefficients_;
    const V beta1 = splat<A>(c.beta1);
    const V rest1 = splat<A>(1 - c.beta1);
    const V beta2 = splat<A>(c.beta2);
    const V rest2 = splat<A>(1 - c.beta2);
    const V eps = splat<A>(c.eps);
    const V decay = splat<A>(c.decay);
    const V step_size = splat<A>(c.step_size);
    const V correction = splat<A>(c.root_correction);
    for_each_vector<A>(count, [=](int64_t i, auto span) HWY_ATTR {
      fetch_ahead(kLanes<A>, grad + i, mean + i, squares + i, param + i);
      const V g = load(grad + i, span);
      const V m = hn::MulAdd(beta1, load(mean + i, span), hn::Mul(rest1, g));
      const V v = hn::MulAdd(beta2, load(squares + i, span), hn::Mul(hn::Mul(rest2, g), g));
      const V ratio = hn::Div(m, hn::MulAdd(hn::Sqrt(v), correction, eps));
      const V p = hn::NegMulAdd(step_size, ratio, hn::Mul(load(param + i, span), decay));
      store(m, mean + i, span);
      store(v, squares + i, span);
      store(p, param + i, span);
    });
  }

  AdamWCoefficients coefficients_;
  RowIO<A> io_;
};

KernelPtr make_adamw(const KernelSetup& setup) { return make_for_dtype<AdamWKernel>(setup); }

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_adamw);

KernelPtr adamw(const KernelSetup& setup) { return HWY_DYNAMIC_DISPATCH(make_adamw)(setup); }

OpKernels adamw_kernels() { return {{"adamw"}, adamw}; }

}  // namespace jagbench::cpu
#endif
