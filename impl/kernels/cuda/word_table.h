#pragma once

#include <span>
#include <vector>

#include "impl/kernels/cuda/kernels.h"

namespace jagbench::cuda {

/// An array on the GPU that the host works out during a call. It travels in kernel arguments, so
/// the host's copy is free again at once, and a captured graph keeps what it was given.
class WordTable {
 public:
  WordTable(const KernelSetup& setup, int64_t capacity);

  /// Returns their place on the GPU. With `may_keep`, words that are there already are not sent
  /// again.
  const int64_t* write(std::span<const int64_t> words, bool may_keep);

 private:
  Tensor on_gpu_;
  std::vector<int64_t> last_;
};

}  // namespace jagbench::cuda
