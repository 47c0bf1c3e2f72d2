#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "impl/core/device.h"
#include "impl/ops/operand.h"
#include "impl/ops/params.h"

namespace jagbench {

struct Problem;
struct KernelSetup;
class Kernel;

/// `train` is the forward pass and then the backward. There is no tape: the backward pass takes the
/// forward inputs and `grad_y`, and gives `grad_NAME` for every float input.
enum class Pass : uint8_t { forward, backward, train };

/// In the order of the enumeration.
const std::vector<std::string>& pass_names();
const std::string& name_of(Pass pass);
Pass parse_pass(std::string_view name);

using KernelFactory = std::function<std::unique_ptr<Kernel>(const KernelSetup&)>;

/// The passes that have CUDA kernels. An op states them so that they are known without the CUDA
/// module, which may be absent.
enum class OnGpu : uint8_t { none, forward, both };

/// How the rows of an item depend on each other. It decides whether a kernel may be given several
/// items as one segment.
enum class RowMixing : uint8_t {
  none,       ///< Each row is computed alone, though all may add to a sum over the batch.
  attention,  ///< Only through attention, which a block-diagonal mask keeps within each item.
  any,
};

struct OpInput {
  std::string name;
  bool optional = false;
};

/// A way of calling an op that many kernels lack, such as attention's window. A kernel that has
/// never heard of it would ignore it, so a plug-in's backend is given only those that it declares.
struct OpOption {
  std::string name;
  /// Null for a parameter, which is in use unless it has its default.
  bool (*is_used)(const Problem&) = nullptr;
};

/// The sizes that an item's work depends on.
struct Extent {
  int64_t rows;
  /// Its second size: the width of an image, or of attention's scores, which have a column for each
  /// key. Otherwise `rows` again.
  int64_t width;
};

/// What an op computes, apart from any strategy or device.
struct Op {
  std::string name;
  std::string summary;
  /// The first gives the problem its lengths, unless the shape rule says otherwise.
  std::vector<OpInput> inputs;
  Params defaults{};
  /// Refuses what the op cannot take, gives dense inputs their roles, and adds the outputs. An
  /// output with an input's name is that input, updated in place.
  std::function<void(Problem&)> shape_rule;
  /// Floating-point operations for one item. A transcendental counts as one.
  std::function<double(const Problem&, Extent)> item_flops;
  OnGpu on_gpu = OnGpu::none;
  /// The backward pass's operations, as a multiple of the forward's.
  double backward_flops = 2;
  /// Whether the backward pass needs the elements of the forward inputs, and not only their shapes.
  bool backward_reads_inputs = true;
  /// No element's place matters, so outputs take the order in memory of the first input.
  bool elementwise = false;
  /// False where people pad without a mask: with a padding index, or with each item's sizes.
  bool padded_with_mask = true;
  RowMixing row_mixing = RowMixing::any;
  /// Whether its dense inputs are a model's weights, which a caller may promise never to change.
  bool has_weights = false;
  /// None has a CUDA kernel.
  std::vector<OpOption> options{};
  /// For valid problems that its kernels cannot run.
  std::function<std::optional<std::string>(const Problem&)> why_unsupported{};

  /// The plug-in that declares it. It then has no kernels.
  std::string plugin{};
  /// A definition leaves these empty, and `builtin_ops` fills them from impl/kernels/cpu. An op has
  /// a backward pass if a CPU kernel computes one.
  KernelFactory cpu_kernel{};
  KernelFactory cpu_backward{};

  bool has(Pass pass) const { return pass == Pass::forward || cpu_backward != nullptr; }
};

/// One call of an op, validated, without its elements.
struct Problem {
  const Op* op = nullptr;  ///< Must outlive the problem.
  Device device = Device::cpu;
  Pass pass = Pass::forward;
  Params params;
  /// The rows of each item: what work is counted in, and what buckets are made by.
  Lengths lengths;
  std::vector<Operand> inputs;  ///< In the op's order, less optional ones that were left out.
  std::vector<Operand> outputs;

  /// Empty unless an item has two sizes that vary apart.
  std::vector<Extent> extents;

  /// Of the first input that is not indices.
  DType dtype() const;
  int64_t batch() const { return lengths.size(); }
  Extent extent(int64_t item) const {
    return extents.empty() ? Extent{lengths[item], lengths[item]}
                           : extents[static_cast<size_t>(item)];
  }
  /// What `padded` pads every item to.
  Extent largest_extent() const;
  /// Then `lengths` counts pixels.
  bool has_images() const { return inputs.front().planar; }
  /// Real rows over padded ones, or the same for the extents' areas if `fills_area`.
  double fill() const;
  /// The names of the op's options that this call uses.
  std::vector<std::string> options_used() const;
  bool updates_in_place(std::string_view name) const;

  /// The part of the inputs' bytes that a call need not touch, less what it must read again.
  int64_t unread_bytes = 0;
  /// The part of the outputs' bytes that is written as long stretches of zeros.
  double zero_bytes = 0;
  /// False where every strategy works on an item's own elements alone, as on an image's rectangle.
  /// Padding then costs memory and copies, but no arithmetic.
  bool computes_padding = true;
  /// Whether an item's size is its rows times its width: its pixels, or its queries times its keys.
  bool fills_area = false;

  bool has_input(std::string_view name) const;
  const Operand& input(std::string_view name) const;
  Operand& input(std::string_view name);

  template <class T>
  const T& param(std::string_view name) const {
    return std::get<T>(params.find(name)->second);
  }
};

/// Refuses, naming the op and the cause, whatever the op cannot take.
Problem make_problem(const Op& op, std::vector<Operand> inputs, const Params& params = {},
                     Pass pass = Pass::forward);

/// The forward pass of the same call.
Problem forward_of(const Problem& problem);

/// The work of one call. Only real rows are useful, whichever strategy runs it.
struct Work {
  double flops = 0;
  double padded_flops = 0;  ///< What a padded batch computes.
  int64_t bytes = 0;        ///< Each input read once and each output written once.
};
Work work_of(const Problem& problem);

/// Every `Op name() {...}` in impl/ops, as the build finds them. They have no kernels yet: to run
/// one, take it from `builtin_ops`.
const std::vector<Op>& op_definitions();

}  // namespace jagbench
