#include "impl/kernels/cuda/chunks.cuh"
#include "impl/kernels/cuda/stages.h"

namespace jagbench::cuda {
namespace {

/// On x and y.
template <class From, class To>
struct Cast {
  static constexpr int kPack = greatest(kPackOf<From>, kPackOf<To>);
  static constexpr int kUnroll = 2;
  static constexpr int kResident = 6;

  JAGBENCH_DEVICE Pack<From, kPack> load(const Batch<2>& batch, const Chunk& chunk) const {
    return cuda::load<From, kPack>(batch[0], chunk);
  }
  JAGBENCH_DEVICE void finish(const Batch<2>& batch, const Chunk& chunk,
                              const Pack<From, kPack>& x) const {
    store<To>(widen(x), batch[1], chunk);
  }
};

}  // namespace

KernelPtr cast(const KernelSetup& setup) {
  return with_float_type(setup.problem.dtype(), [&]<class From>(From /*type*/) {
    const auto make = [&]<class To>(To /*type*/) {
      return elementwise(setup, Cast<From, To>{}, "x", "y");
    };
    const DType to = setup.operand("y").dtype;
    return to == DType::f64 ? make(double{}) : with_float_type(to, make);
  });
}

void round_floats(const float* from, DType dtype, std::byte* to, int64_t count) {
  auto* source = reinterpret_cast<std::byte*>(const_cast<float*>(from));
  const std::array operands{flat_rows(source, count, sizeof(float)),
                            flat_rows(to, count, size_of(dtype))};
  with_float_type(
      dtype, [&]<class To>(To /*type*/) { run_over_packs(Cast<float, To>{}, 1, {}, operands); });
}

OpKernels cast_kernels() { return {{"cast"}, cast}; }

}  // namespace jagbench::cuda
