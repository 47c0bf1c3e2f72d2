#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  /// In place of the machine's. Checks lower it, so that small outputs are written as large ones
  /// are.
  std::optional<int64_t> cache_bytes{};
};

/// The most that any one launch has of the first ragged operand, padding included.
struct LaunchLimits {
  int64_t segments;
  int64_t rows;
  /// Whether a segment may hold several items. There is then only one launch.
  bool shared_segments = false;
  /// Only in a padded layout: the sum of the segments' `Extent::width`, each padded to the widest.
  int64_t padded_widths = 0;
};

class ConstantWeight;

/// By the input's name: those whose elements never change.
using ConstantWeights = std::map<std::string, std::shared_ptr<ConstantWeight>, std::less<>>;

/// What a kernel is built from. The references last only through its constructor.
struct KernelSetup {
  const Problem& problem;
  const Values& dense_operands;  ///< Inputs and outputs, each contiguous.
  const Allocator& allocator;
  Threads threads;
  /// Whether any ragged operand may come as strided views.
  bool strided;
  LaunchLimits largest_launch;
  /// Whether any may come with a mask, and with gaps between its segments.
  bool masked = false;
  bool gaps = false;
  /// On a GPU: cut the work into tiny tiles, so that small items are split as huge ones are.
  bool split_finely = false;
  ConstantWeights constants{};

  /// Whether one launch has all the items.
  bool one_launch() const {
    return largest_launch.shared_segments || largest_launch.segments == problem.batch();
  }
  /// Undefined for an optional input that was left out, and for its gradient.
  Tensor dense(std::string_view name) const;
  /// An input or an output.
  const Operand& operand(std::string_view name) const;
  /// The position of a ragged operand in `Launch::operands`.
  size_t ragged(std::string_view name) const;
};

/// An op's arithmetic on one device, shared by every strategy.
///
/// The constructor allocates all the workspace, and must not touch it or any operand, because it
/// also runs in dry runs; `copy` to it is safe. The other members allocate nothing. No kernel is
/// made for a problem whose outputs are all empty.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Once a call, before its launches: work on shared inputs, such as packing weights.
  virtual void begin() {}
  virtual void launch(const Launch& launch) = 0;
  /// After every item has been launched: whether all must be launched once more, because the
  /// results depend on something of the whole batch that is only now known.
  virtual bool wants_another_round() { return false; }
  /// Once a call, after its launches: writes the outputs that are summed over the batch.
  virtual void finish() {}
};

using KernelPtr = std::unique_ptr<Kernel>;

/// Offers one device's kernels to the ops that it names. The build collects every function
/// `OpKernels name() {...}` in a device's folder. Another entry may supply a pass that is null
/// here.
struct OpKernels {
  using Factory = KernelPtr (*)(const KernelSetup&);

  std::vector<std::string> ops;
  Factory forward;
  Factory backward = nullptr;
};

/// Null if no entry has that pass of the op.
OpKernels::Factory find_kernel(const std::vector<OpKernels>& entries, std::string_view op,
                               bool backward);

namespace cpu {
const std::vector<OpKernels>& all_kernels();
}  // namespace cpu

/// The ops that impl/ops defines, with their CPU kernels.
const std::vector<Op>& builtin_ops();

/// One kernel that does each step of `first` and then of `second`. Each must need only one round.
KernelPtr fused(KernelPtr first, KernelPtr second);

}  // namespace jagbench
