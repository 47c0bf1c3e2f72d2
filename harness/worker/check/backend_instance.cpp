#include "harness/worker/check/backend_instance.h"

#include <cstring>

#include "harness/worker/check/elements.h"
#include "impl/core/named.h"
#include "impl/core/strided_runs.h"
#include "impl/core/transfers.h"
#include "impl/kernels/gpu.h"

namespace jagbench {
namespace {

void copy_value(const Value& source, const Values& to) {
  const Value& target = get_named(to, source.name, "input");
  for (int64_t i = 0; i < source.tensor_count(); ++i) copy(source.tensor(i), target.tensor(i));
}

/// A GPU gets the very layout that the host would, with whatever lies between the elements.
Value present_with(const Allocator& allocator, const Operand& operand, const Value* source,
                   Layout layout) {
  if (gpu_of(allocator) == nullptr) return present(operand, source, layout, allocator);
  const Allocator host({.dry_run = allocator.options().dry_run});
  return mirrored({present(operand, source, layout, host)}, allocator).front();
}

void fill_with_poison(const Tensor& tensor) {
  if (GpuMemory* gpu = tensor.storage().gpu()) {
    if (tensor.is_dense()) return gpu->fill(tensor.data(), kPoisonByte, tensor.bytes());
    return copy(Tensor::empty(tensor.shape(), tensor.dtype(), Allocator({.poison = true})), tensor);
  }
  const int64_t size = size_of(tensor.dtype());
  for_each_run(tensor.shape(), tensor.strides(), tensor.strides(), [&](const Run& run) {
    const int64_t together = run.first_step == 1 ? run.count : 1;
    for (int64_t i = 0; i < run.count; i += together) {
      std::memset(tensor.data() + (run.first_start + i * run.first_step) * size, kPoisonByte,
                  static_cast<size_t>(together * size));
    }
  });
}

std::optional<std::string> changed_input(const Problem& problem, const Values& original,
                                         const Values& now) {
  for (const Value& before : original) {
    if (problem.updates_in_place(before.name)) continue;
    const Value& after = get_named(now, before.name, "input");
    for (int64_t i = 0; i < before.tensor_count(); ++i) {
      if (same_bits(before.tensor(i), after.tensor(i))) continue;
      return fmt::format("the input {} was overwritten{}", before.name,
                         before.is_ragged() ? fmt::format(" in item {}", i) : "");
    }
  }
  return std::nullopt;
}

/// Poisons what is allocated while it lives.
class Poisoning {
 public:
  explicit Poisoning(const Allocator& allocator, bool poison = true)
      : allocator_(allocator), before_(allocator.options().poison) {
    allocator.set_poison(poison || before_);
  }
  Poisoning(const Poisoning&) = delete;
  Poisoning& operator=(const Poisoning&) = delete;
  ~Poisoning() { allocator_.set_poison(before_); }

 private:
  const Allocator& allocator_;
  bool before_;
};

/// Elements all over the outputs, which can be read within a microsecond of a call's return, or on
/// a GPU copied within a few. A thread that is still writing or launching has not reached all of
/// them by then.
class OutputSample {
 public:
  explicit OutputSample(const Values& outputs) {
    constexpr size_t kElementsAnOutput = 64;
    // Each is a launch.
    constexpr size_t kElementsOnAGpu = 8;
    Random random(0, "output sample");
    for (const Value& output : outputs) {
      const bool on_gpu = output.tensor_count() > 0 && is_gpu(output.tensor(0).device());
      for (const ElementPlace& place :
           random_places(output, on_gpu ? kElementsOnAGpu : kElementsAnOutput, random)) {
        const Tensor element = place.in(output);
        if (on_gpu) {
          const Allocator allocator({.gpu = element.storage().gpu()});
          on_gpu_.push_back({element, Tensor::empty(element.shape(), element.dtype(), allocator)});
        } else {
          elements_.push_back(element);
        }
      }
    }
    bits_.resize(elements_.size());
  }

  void take() {
    std::ranges::transform(elements_, bits_.begin(), bits_of);
    for (const GpuElement& each : on_gpu_) copy(each.element, each.taken);
  }
  bool has_changed() const {
    return !std::ranges::equal(elements_, bits_, {}, bits_of) ||
           std::ranges::any_of(on_gpu_, [](const GpuElement& each) {
             return bits_of(contiguous_copy(each.element)) != bits_of(contiguous_copy(each.taken));
           });
  }

 private:
  struct GpuElement {
    Tensor element;
    Tensor taken;
  };

  std::vector<GpuElement> on_gpu_;
  std::vector<Tensor> elements_;
  std::vector<uint64_t> bits_;
};

}  // namespace

BackendInstance::BackendInstance(const Backend& backend, Problem problem, Context context,
                                 Timing timing, Layout layout, const Values& inputs)
    : backend_(backend),
      problem_(std::move(problem)),
      context_(std::move(context)),
      timing_(timing) {
  for (const Operand& operand : problem_.inputs) {
    // Elements that share memory cannot be updated in place.
    const bool apart = layout == Layout::expanded && problem_.updates_in_place(operand.name);
    Value& input = lists_in_.emplace_back(present_with(context_.allocator, operand,
                                                       find_named(inputs, operand.name),
                                                       apart ? Layout::contiguous : layout));
    if (timing_ == Timing::end_to_end && input.is_ragged())
      input.data = input.ragged().unbind(context_.allocator);
  }
  // Tensors would otherwise cross into the framework and back inside the clock, which its own users
  // do not pay for.
  context_.from_lists = timing_ == Timing::end_to_end && backend.in_framework();
  if (context_.from_lists) timing_ = Timing::op;
  if (timing_ == Timing::end_to_end) return;
  start();
  // Whatever the backend did not keep is not part of its footprint.
  lists_in_.clear();
  context_.allocator.reset_peak();
  const Poisoning poisoning(context_.allocator);
  execution_->plan();
}

MemoryUse BackendInstance::predict_memory(const Backend& backend, const Problem& problem,
                                          Context context, Timing timing, Layout layout) {
  if (backend.in_framework()) return {.values = backend.least_bytes(problem)};
  context.allocator = Allocator({.dry_run = true, .gpu = context.allocator.options().gpu});
  BackendInstance instance(backend, problem, std::move(context), timing, layout, {});
  instance.call();
  return instance.memory();
}

void BackendInstance::start() {
  execution_ = backend_.start(problem_, context_);
  execution_->load(lists_in_);
}

void BackendInstance::call(bool watched) {
  begin_call(watched);
  wait();
}

void BackendInstance::wait() const {
  if (Gpu* gpu = gpu_of(context_.allocator)) gpu->synchronize();
}

void BackendInstance::capture_graph() {
  try {
    replay_ = gpu_of(context_.allocator)->capture([&] { execution_->run(); });
  } catch (const DeviceFault& fault) {
    // The same call has just run on the stream, and nothing runs during a capture.
    throw Unsupported(fmt::format("its call cannot be captured in a graph: {}", fault.what()));
  }
  // What went to another stream was run and not recorded. It must not land on a replay's outputs.
  wait();
}

void BackendInstance::begin_call(bool watched) {
  if (replay_) return replay_();
  if (timing_ == Timing::end_to_end) {
    lists_out_.clear();
    execution_.reset();
    start();
    execution_->plan();
  }
  const bool dry_run = context_.allocator.options().dry_run;
  if (!dry_run) watched ? execution_->run_watched() : execution_->run();
  if (timing_ == Timing::end_to_end) {
    lists_out_ = execution_->outputs();
    for (Value& output : lists_out_) {
      if (output.is_ragged()) output.data = output.ragged().unbind(context_.allocator);
    }
    if (!dry_run) write_back(problem_, lists_out_, lists_in_, context_.threads);
  }
  if (!memory_) memory_ = context_.allocator.peak();
}

const Values& BackendInstance::input_views() {
  if (input_views_.empty()) input_views_ = timing_ == Timing::op ? execution_->inputs() : lists_in_;
  return input_views_;
}

Values BackendInstance::as_delivered(Values results) {
  for (Value& output : results) {
    if (problem_.updates_in_place(output.name))
      output = get_named(input_views(), output.name, "input");
  }
  return on_host(results);
}

Assessment BackendInstance::assess_last_call(const Assessor& assess) {
  try {
    return assess(outputs());
  } catch (const MalformedOutput& error) {
    return {error.what()};
  }
}

Assessment BackendInstance::watched_call(const Values& inputs, bool poison,
                                         const Assessor& assess) {
  // Taken before the call, so that a backend cannot do its work, off the clock, when asked for
  // them. Before the first call they are as the allocator poisoned them, and views would count in
  // the peak.
  // A framework's outputs are new at each call, and may be its inputs.
  const bool known_outputs = memory_ && !backend_.in_framework();
  Values views;
  if (known_outputs) views = execution_->outputs();
  for (const Value& output : views) {
    for (int64_t i = 0; poison && i < output.tensor_count(); ++i)
      fill_with_poison(output.tensor(i));
  }
  if (memory_) restore(inputs);
  const bool same_memory = known_outputs && timing_ == Timing::op;
  if (!same_memory) views.clear();
  OutputSample sample(context_.measured ? views : Values());
  // A plug-in's other streams would not wait for the poison and the inputs.
  if (!backend_.plugin.empty()) wait();
  try {
    const Poisoning poisoning(context_.allocator, poison);
    call(/*watched=*/true);
  } catch (const MalformedOutput& error) {
    return {error.what()};
  }
  sample.take();
  if (context_.allocator.damaged_guards() > 0) return {"memory outside an allocation was written"};
  Assessment assessment = same_memory ? assess(as_delivered(views)) : assess_last_call(assess);
  if (sample.has_changed())
    return {.fault = "its output was still being written after run had returned", .late = true};
  if (auto reason = assessment.fault ? std::nullopt : execution_->late_work())
    return {.fault = reason, .late = true};
  return assessment;
}

Assessment BackendInstance::checked_call(const Values& inputs, const Expectation& expectation,
                                         Accuracy least) {
  return checked_call(inputs, true,
                      [&](const Values& results) { return expectation.assess(results, least); });
}

Assessment BackendInstance::checked_call(const Values& inputs, bool poison,
                                         const Assessor& assess) {
  Assessment assessment = watched_call(inputs, poison, assess);
  if (assessment.fault) return assessment;
  try {
    assessment.fault = changed_input(problem_, inputs, on_host(input_views()));
  } catch (const MalformedOutput& error) {
    assessment.fault = fmt::format("the call changed the form of an input: {}", error.what());
  }
  return assessment;
}

void BackendInstance::replace_inputs(const Values& inputs) {
  for (const Value& input : inputs) {
    if (!is_constant(input.name)) copy_value(input, input_views());
  }
  execution_->inputs_replaced();
}

void BackendInstance::restore(const Values& inputs) {
  for (const Value& input : inputs) {
    if (problem_.updates_in_place(input.name)) copy_value(input, input_views());
  }
}

}  // namespace jagbench
