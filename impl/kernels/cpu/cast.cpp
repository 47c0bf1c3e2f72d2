#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/row_io.h"

namespace jagbench::cpu {
namespace {

/// The io do all the work: one widens, and the other rounds.
template <class A>
class CastKernel final : public Kernel {
 public:
  explicit CastKernel(const KernelSetup& setup)
      : io_(setup, {"x", "y"}, Needs::elements),
        // Doubles are rounded into a buffer before they are streamed.
        writes_directly_(!setup.strided &&
                         (std::is_same_v<A, float> || stores_for(setup) != Stores::streaming)) {}

  void launch(const Launch& launch) override {
    io_.bind(launch);
    io_.schedule_elements(0.1).run([&](int part, const Piece& piece) {
      // No buffer is needed then, and a conversion does not prefetch past the end of its chunk.
      if (writes_directly_ && io_.in_place(0))
        return io_.commit(1, part, piece, io_.read(0, part, piece));
      io_.for_each_chunk(
          piece, [&](const Piece& chunk) { io_.commit(1, part, chunk, io_.read(0, part, chunk)); });
    });
  }

 private:
  RowIO<A> io_;
  bool writes_directly_;
};

}  // namespace

KernelPtr cast(const KernelSetup& setup) {
  if (setup.operand("y").dtype == DType::f64) return std::make_unique<CastKernel<double>>(setup);
  return make_for_dtype<CastKernel>(setup);
}

OpKernels cast_kernels() { return {{"cast", "transfer"}, cast}; }

}  // namespace jagbench::cpu
