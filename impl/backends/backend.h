#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "impl/kernels/kernel.h"
#include "impl/ops/op.h"

namespace jagbench {

/// The resources and settings that a backend runs with.
struct Context {
  /// Everything that an execution holds comes from here. It must be on the problem's device.
  Allocator allocator = default_allocator();
  Threads threads{};
  /// The most buckets that `bucketed` may use.
  int64_t buckets = 8;
  /// The weights that a backend may prepare once, instead of reading them in every call.
  ConstantWeights constants{};
  /// Every byte of an input's padding. People pad with zeros; checks choose values that show a
  /// leak.
  int padding_byte = 0;
  /// For checks; see KernelSetup.
  bool split_finely = false;
  /// Only for a backend in a framework. `run` is to start from lists and end with lists.
  bool from_lists = false;
  /// Only for the same: `framework_memory` will be asked for, and `run_watched` should watch.
  bool measured = false;
};

/// Thrown by an execution that finds, only once it has tried, that it cannot run the problem.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown by an execution whose outputs are too malformed to be handed over.
class MalformedOutput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What a framework has allocated for an execution, beside what the context's allocator has.
struct FrameworkMemory {
  int64_t peak_bytes;
  std::string method;
};

/// One problem on one backend. The steps are separate so that each can be timed.
class Execution {
 public:
  virtual ~Execution() = default;

  /// Brings the inputs into the backend's layout. Batches are ragged in dim 1, but may be lists or
  /// packed, with holes and with any strides. A backend that can use them as they are keeps them,
  /// and sees later writes; any other holds no reference to them afterwards.
  virtual void load(const Values& inputs) = 0;
  /// Allocates the outputs and the workspace. Once, after `load`.
  virtual void plan() = 0;
  /// Computes the outputs from the loaded inputs, as often as it is called. Inputs that the op
  /// updates in place are updated where `inputs()` shows them. On a GPU it only puts work on the
  /// stream.
  virtual void run() = 0;

  /// Views of the memory that `run` reads and writes, in the problem's order, with items in the
  /// batch's order and no padding.
  virtual Values inputs() const = 0;
  virtual Values outputs() const = 0;

  /// Kernel launches in the last `run`. Empty when the backend cannot tell.
  virtual std::optional<int64_t> launches() const = 0;

  /// `run`, for a backend in a framework, noting its outputs before any more of its code runs.
  virtual void run_watched() { run(); }
  /// After `run_watched` and `outputs`: what shows that they were finished off the clock.
  virtual std::optional<std::string> late_work() { return std::nullopt; }
  /// Told before each turn of timed calls. Another backend may have run in this process meanwhile.
  virtual void begin_turn() {}
  /// Told after new elements have been written through `inputs()`.
  virtual void inputs_replaced() {}
  /// Only of a backend in a framework. It runs once more to find out.
  virtual std::optional<FrameworkMemory> framework_memory() { return std::nullopt; }
};

/// How a backend holds a batch and calls its kernels, which decides what padding and conversion
/// cost it. A backend whose ops differ in this declares the layout that most of them use.
enum class BatchLayout : uint8_t {
  padded,        ///< One dense tensor, padded to the longest item.
  bucketed,      ///< A few dense tensors, each padded to its own longest item.
  per_item,      ///< The caller's separate tensors, with one call for each.
  list,          ///< The caller's separate tensors, many in one call.
  packed,        ///< One tensor of all the items' rows, and offsets.
  block_masked,  ///< Items bin-packed into rows as wide as the longest, with a block-diagonal mask.
};

/// In the order of the enumeration.
const std::vector<std::string>& batch_layout_names();
const std::string& name_of(BatchLayout layout);
BatchLayout parse_batch_layout(std::string_view name);

constexpr bool has_padding(BatchLayout layout) {
  return layout == BatchLayout::padded || layout == BatchLayout::bucketed ||
         layout == BatchLayout::block_masked;
}
/// Whether it runs on a list of tensors without copying them.
constexpr bool keeps_lists(BatchLayout layout) {
  return layout == BatchLayout::per_item || layout == BatchLayout::list;
}

struct Backend {
  std::string name;
  std::string summary;
  /// Empty when the backend can run the problem.
  std::function<std::optional<std::string>(const Problem&)> why_unsupported;
  /// Does no work yet. The execution keeps its own copy of both arguments.
  std::function<std::unique_ptr<Execution>(const Problem&, const Context&)> start;
  /// Whether it is left out unless it is asked for by name.
  bool only_if_named = false;
  /// The plug-in that it comes from. Empty if it is built in.
  std::string plugin{};
  /// Only for a backend in a framework, such as PyTorch, which allocates for itself and gives new
  /// outputs at each `run`. It can have no dry run, so this is the least that it might hold.
  std::function<int64_t(const Problem&)> least_bytes{};
  BatchLayout layout = BatchLayout::packed;

  bool in_framework() const { return least_bytes != nullptr; }
};

/// Every `Backend name() {...}` in impl/backends, as the build finds them.
const std::vector<Backend>& builtin_backends();

/// Brings updates in place from a backend's layout back to the caller's `inputs`, wherever the
/// backend worked on a copy.
void write_back(const Problem& problem, const Values& outputs, const Values& inputs,
                const Threads& threads);

}  // namespace jagbench
