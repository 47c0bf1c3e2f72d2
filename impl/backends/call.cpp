#include "impl/backends/call.h"

#include "impl/core/error.h"
#include "impl/core/overlap.h"
#include "impl/kernels/gpu.h"

namespace jagbench {
namespace {

int shared_ragged_dim(const Op& op, const Values& inputs) {
  const Value* first = nullptr;
  for (const Value& input : inputs) {
    if (!input.is_ragged() || input.ragged().size() == 0) continue;
    if (first == nullptr) first = &input;
    if (input.ragged().ragged_dim() != first->ragged().ragged_dim()) {
      refuse("{}: {} is {} but {} is {}", op.name, first->name, shape_text(first->ragged()),
             input.name, shape_text(input.ragged()));
    }
  }
  return first != nullptr ? first->ragged().ragged_dim() : 1;
}

/// Moves each batch's ragged dim to `dim`, keeping the order of its other dims.
Values with_ragged_dim(Values values, int dim) {
  for (Value& value : values) {
    // An output of no items may not even have that dim.
    if (value.is_ragged() && value.ragged().is_packed() && value.ragged().values().rank() < dim)
      continue;
    while (value.is_ragged() && value.ragged().ragged_dim() != dim) {
      const int from = value.ragged().ragged_dim();
      value.data = value.ragged().transpose(from, from < dim ? from + 1 : from - 1);
    }
  }
  return values;
}

Device shared_device(const Op& op, const Values& inputs) {
  const Value* first = nullptr;
  const auto device_of = [](const Value& value) {
    return value.is_ragged() ? value.ragged().device() : value.dense().device();
  };
  for (const Value& input : inputs) {
    if (!input.is_ragged() && !input.dense().defined())
      refuse("{}: {} is undefined", op.name, input.name);
    if (device_of(input) == Device::meta)
      refuse("{}: {} is on meta, not on cpu or a GPU", op.name, input.name);
    // A list of no items has no device of its own.
    if (input.is_ragged() && !input.ragged().is_packed() && input.ragged().size() == 0) continue;
    if (first == nullptr) first = &input;
    if (device_of(input) != device_of(*first)) {
      refuse("{}: {} is on {} but {} is on {}", op.name, input.name, name_of(device_of(input)),
             first->name, name_of(device_of(*first)));
    }
  }
  return first != nullptr ? device_of(*first) : Device::cpu;
}

Context on_device(Context context, Device device) {
  Gpu* gpu = gpu_if_any(device);
  if (gpu_of(context.allocator) != gpu) context.allocator = Allocator({.gpu = gpu});
  return context;
}

void require_updates_apart(const Problem& problem, const Values& inputs) {
  std::vector<Tensor> updated;
  for (const Value& input : inputs) {
    for (int64_t i = 0; problem.updates_in_place(input.name) && i < input.tensor_count(); ++i)
      updated.push_back(input.tensor(i));
  }
  with_context(problem.op->name, [&] { require_no_overlap(updated); });
}

}  // namespace

Values call(const Backend& backend, const Op& op, const Values& inputs,
            const CallOptions& options) {
  const Device device = shared_device(op, inputs);
  const int ragged_dim = shared_ragged_dim(op, inputs);
  const Values rows_first = with_ragged_dim(inputs, 1);
  Problem problem = make_problem(op, describe(rows_first), options.params, options.pass);
  problem.device = device;
  if (const auto reason = backend.why_unsupported(problem))
    refuse("{} on {}: {}", op.name, backend.name, *reason);
  require_updates_apart(problem, rows_first);
  const auto execution = backend.start(problem, on_device(options.context, device));
  execution->load(rows_first);
  execution->plan();
  execution->run();
  const Values outputs = execution->outputs();
  write_back(problem, outputs, rows_first, options.context.threads);
  return with_ragged_dim(outputs, ragged_dim);
}

}  // namespace jagbench
