#pragma once

#include <memory>
#include <string>

#include "impl/backends/backend.h"
#include "impl/kernels/gpu.h"

namespace jagbench {

/// A way of batching: a layout for ragged operands and a policy for launches, and nothing of any
/// op. Operands are numbered as they are added, which is their position in a Launch.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// Adds an operand that holds the elements of `batch`, in any layout.
  virtual void add_input(const Operand& operand, const Ragged& batch) = 0;
  /// Adds an operand with room for its elements. With `like_first` it has the first operand's
  /// shape, and should have its order in memory.
  virtual void add_output(const Operand& operand, bool like_first) = 0;
  /// Whether kernels will be given any strided view.
  virtual bool strided() const { return false; }
  /// Or any mask, or any segments with gaps between them.
  virtual bool masked() const { return false; }
  virtual bool has_gaps() const { return false; }
  /// Whether it takes and gives the items of a planar operand as they are, and not as rows.
  virtual bool keeps_planes() const { return false; }
  virtual LaunchLimits largest_launch() const = 0;
  /// Once, after the last operand.
  virtual void plan() {}

  /// Launches `kernel` until every item is done, allocating nothing. Returns how many it took.
  virtual int64_t launch_all(Kernel& kernel) = 0;

  /// An operand's items, in the batch's order and without padding.
  virtual Ragged view(size_t operand) const = 0;
};

/// The arguments outlive the strategy.
using StrategyFactory = std::function<std::unique_ptr<Strategy>(const Problem&, const Context&)>;

/// A backend that runs each op's kernel under a strategy.
Backend strategy_backend(std::string name, std::string summary, BatchLayout layout,
                         StrategyFactory make_strategy, KernelSet kernels = KernelSet::own);

}  // namespace jagbench
