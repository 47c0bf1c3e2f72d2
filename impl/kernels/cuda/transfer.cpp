#include "impl/kernels/cuda/driver.h"
#include "impl/kernels/cuda/stages.h"

namespace jagbench::cuda {

/// A launch's rows go to pinned memory and back in one copy each way. Rows with gaps between them
/// are packed first and unpacked afterwards, which costs far less than a copy for each item.
KernelPtr transfer(const KernelSetup& setup) {
  const DType dtype = setup.problem.dtype();
  const AllocatorOptions& options = setup.allocator.options();
  const Tensor on_host =
      Tensor::empty({setup.largest_launch.rows, width_of(setup, "x")}, dtype,
                    Allocator({.dry_run = options.dry_run, .gpu = options.gpu, .pinned = true}));
  return launching([dtype, on_host, dense = DenseRows(setup, "x", false),
                    operands = Operands<2>(setup, "x", "y")](const Launch& launch) {
    const auto [x, y] = operands(launch);
    const int64_t bytes = x.total_rows() * x.row_bytes;
    if (bytes == 0) return;
    driver::copy(dense(x).base, on_host.data(), bytes, driver::Direction::to_host);
    driver::copy(on_host.data(), dense.place_for(y).base, bytes, driver::Direction::to_gpu);
    if (y.has_gaps()) copy_rows(dtype, dense.place_for(y), y, false);
  });
}

OpKernels transfer_kernels() { return {{"transfer"}, transfer}; }

}  // namespace jagbench::cuda
