#pragma once

#include <functional>
#include <memory>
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

struct InputSpec {
  std::string name;
  bool optional = false;
};

/// What an op computes, apart from any strategy or device.
struct Op {
  std::string name;
  std::string summary;
  /// The first is ragged, and gives the batch its size and the problem its dtype.
  std::vector<InputSpec> inputs;
  Params defaults{};
  /// Refuses what the op cannot take, gives dense inputs their roles, and adds the outputs.
  std::function<void(Problem&)> shape_rule;
  /// Floating-point operations for one item of that many rows. A transcendental counts as one.
  std::function<double(const Problem&, int64_t rows)> item_flops;
  std::function<std::unique_ptr<Kernel>(const KernelSetup&)> cpu_kernel;
};

/// One call of an op, validated, without its elements.
struct Problem {
  const Op* op = nullptr;  ///< Must outlive the problem.
  Device device = Device::cpu;
  Params params;
  std::vector<Operand> inputs;  ///< In the op's order, less optional ones that were left out.
  std::vector<Operand> outputs;

  DType dtype() const { return inputs.front().dtype; }
  const Lengths& lengths() const { return inputs.front().lengths; }
  int64_t batch() const { return lengths().size(); }

  bool has_input(std::string_view name) const;
  const Operand& input(std::string_view name) const;
  Operand& input(std::string_view name);

  template <class T>
  const T& param(std::string_view name) const {
    return std::get<T>(params.find(name)->second);
  }
};

/// Refuses, naming the op and the cause, whatever the op cannot take.
Problem make_problem(const Op& op, std::vector<Operand> inputs, const Params& params = {});

/// The work of one call. Only real rows are useful, whichever strategy runs it.
struct Work {
  double flops = 0;
  double padded_flops = 0;  ///< If every item were as long as the longest.
  int64_t bytes = 0;        ///< Each input read once and each output written once.
};
Work work_of(const Problem& problem);

const std::vector<Op>& builtin_ops();

}  // namespace jagbench
