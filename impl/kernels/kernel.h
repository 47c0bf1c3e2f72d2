#pragma once

#include <string_view>

#include "impl/core/value.h"
#include "impl/kernels/segments.h"
#include "impl/ops/op.h"

namespace jagbench {

/// The CPU threads that a launch may use.
struct Threads {
  int count = 1;
  /// The least estimated work, in nanoseconds, that is worth waking a thread for. Checks lower it,
  /// so that small cases are split as large ones are.
  double smallest_share_ns = 2000;
};

/// What a kernel is built from. The references last only through its constructor; the memory of the
/// dense operands lasts as long as the kernel.
struct KernelSetup {
  const Problem& problem;
  const Values& dense_operands;  ///< Inputs and outputs, each contiguous.
  const Allocator& allocator;
  Threads threads;

  /// Null for an optional input that was left out.
  template <class T>
  T* dense(std::string_view name) const {
    return reinterpret_cast<T*>(dense_data(name));
  }
  /// The position of a ragged operand in `Launch::operands`.
  size_t ragged(std::string_view name) const;

 private:
  std::byte* dense_data(std::string_view name) const;
};

/// An op's arithmetic on one device, shared by every strategy.
///
/// The constructor allocates all the workspace, and must not touch it or any operand, because it
/// also runs in dry runs. The other members allocate nothing.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Once a call, before its launches: work on shared inputs, such as packing weights.
  virtual void begin() {}
  virtual void launch(const Launch& launch) = 0;
};

}  // namespace jagbench
