#include "harness/worker/plugins/loading.h"

#include <malloc.h>

#include "harness/worker/check/constants.h"
#include "harness/worker/plugins/interpreter.h"
#include "impl/backends/block_masked.h"
#include "impl/backends/item_copies.h"
#include "impl/core/named.h"
#include "impl/core/recycler.h"
#include "impl/kernels/gpu.h"
#include "impl/ops/item_views.h"
#include "impl/plugins/op_options.h"

namespace jagbench {
namespace {

std::vector<int64_t> list_of_dims(const Dims& dims) { return {dims.begin(), dims.end()}; }

/// For each ragged dim, every item's size in it. A few long arrays are far quicker than many short.
std::vector<std::vector<int64_t>> sides_of(std::span<const Dims> grids) {
  std::vector<std::vector<int64_t>> sides(grids.empty() ? 0 : grids.front().rank());
  for (const Dims& grid : grids) {
    for (int dim = 0; dim < grid.rank(); ++dim) sides.at(dim).push_back(grid[dim]);
  }
  return sides;
}

/// Operands mostly have the same lengths, which may be many. So each list is sent once, in `lists`,
/// and an operand has its place there.
Json operands_to_json(const std::vector<Operand>& operands,
                      std::vector<std::vector<int64_t>>& lists) {
  Json all = Json::array();
  for (const Operand& operand : operands) {
    Json& entry = all.emplace_back(Json{{"name", operand.name},
                                        {"dtype", name_of(operand.dtype)},
                                        {"shape", list_of_dims(operand.shape)}});
    if (operand.is_ragged()) {
      const auto found = std::ranges::find(lists, operand.lengths.values());
      entry["lengths"] = found - lists.begin();
      if (found == lists.end()) lists.push_back(operand.lengths.values());
    }
    if (!operand.is_ragged() && operand.indices) entry["indices"] = *operand.indices;
    if (operand.grids) entry["grid_sides"] = sides_of(*operand.grids);
  }
  return all;
}

Json problem_to_json(const Problem& problem, const Context& context) {
  Names constants;
  for (const auto& entry : context.constants) constants.push_back(entry.first);
  std::vector<std::vector<int64_t>> lists;
  return {{"op", problem.op->name},
          {"pass", name_of(problem.pass)},
          {"dtype", name_of(problem.dtype())},
          {"device", name_of(problem.device)},
          {"threads", context.threads.count},
          {"buckets", context.buckets},
          {"constants", constants},
          {"params", params_to_json(problem.params)},
          {"inputs", operands_to_json(problem.inputs, lists)},
          {"outputs", operands_to_json(problem.outputs, lists)},
          {"length_lists", lists}};
}

/// An ordered JSON object copies all that it holds when it grows, so the largest part comes last.
Json request_about(const char* verb, const std::string& backend, const Problem& problem,
                   const Context& context, Json request = Json::object()) {
  request["do"] = verb;
  request["backend"] = backend;
  request["op_options"] = names_of(problem.op->options);
  request["op_options_used"] = problem.options_used();
  request["problem"] = problem_to_json(problem, context);
  return request;
}

/// Images that lie back to back go as {"pixels": loan}, which saves a loan for each.
Json lend_input(const Value& value, const Operand& operand) {
  if (!operand.grids || operand.elements() == 0 || value.tensor(0).elements() == 0 ||
      value.tensor_count() == 1 || !value.ragged().is_contiguous())
    return interpreter::lend(value);
  const Dims shape = operand.shape.with_front(operand.elements() / operand.shape.product());
  return {
      {"pixels", interpreter::lend(value.tensor(0).as_strided(shape, shape.contiguous_strides()))}};
}

/// While it lives, and if the allocator poisons, so does malloc: a framework's `empty` must not
/// hand back an earlier result.
class MallocPoisoning {
 public:
  explicit MallocPoisoning(const Allocator& allocator) : on_(allocator.options().poison) {
    // glibc fills with the complement of the low byte, and takes 0 for off.
    if (on_) mallopt(M_PERTURB, 0x100 | (~kPoisonByte & 0xff));
  }
  MallocPoisoning(const MallocPoisoning&) = delete;
  MallocPoisoning& operator=(const MallocPoisoning&) = delete;
  ~MallocPoisoning() {
    if (on_) mallopt(M_PERTURB, 0);
  }

 private:
  bool on_;
};

class PythonExecution final : public Execution {
 public:
  PythonExecution(const std::string& backend, Problem problem, Context context)
      : problem_(std::move(problem)), context_(std::move(context)) {
    number_ = interpreter::ask(
        request_about("start", backend, problem_, context_,
                      {{"from_lists", context_.from_lists},
                       {"measured", context_.measured},
                       {"recycled", Recycler::of(context_.allocator.options()) != nullptr},
                       {"poison_padding", context_.padding_byte != 0}}));
  }
  PythonExecution(const PythonExecution&) = delete;
  PythonExecution& operator=(const PythonExecution&) = delete;
  ~PythonExecution() override { interpreter::tell("close", number_); }

  void load(const Values& inputs) override {
    Json loans = Json::object();
    for (const Operand& operand : problem_.inputs) {
      Value value = get_named(inputs, operand.name, "input");
      if (!value.is_ragged()) value.data = contiguous(value.dense(), context_.allocator);
      loans[operand.name] = lend_input(value, operand);
    }
    interpreter::ask({{"do", "load"}, {"instance", number_}, {"inputs", std::move(loans)}});
  }

  void plan() override {
    poison_gpu_cache();
    const MallocPoisoning poisoning(context_.allocator);
    ask("plan");
  }

  void run() override {
    poison_gpu_cache();
    const MallocPoisoning poisoning(context_.allocator);
    interpreter::run(number_);
  }

  void run_watched() override {
    poison_gpu_cache();
    const MallocPoisoning poisoning(context_.allocator);
    context_.measured ? static_cast<void>(ask("run_watched")) : interpreter::run(number_);
  }

  std::optional<std::string> late_work() override {
    const Json reason = context_.measured ? ask("late_work") : Json();
    return reason.is_null() ? std::nullopt : std::optional(string_of(reason));
  }

  void begin_turn() override { ask("begin_turn"); }

  Values inputs() const override { return borrowed(ask("inputs"), problem_.inputs); }
  Values outputs() const override { return borrowed(ask("outputs"), problem_.outputs); }
  std::optional<int64_t> launches() const override { return std::nullopt; }

  void inputs_replaced() override { ask("forget"); }

  std::optional<FrameworkMemory> framework_memory() override {
    const Json memory = ask("measure");
    return FrameworkMemory{memory.at("bytes"), memory.at("method")};
  }

 private:
  Json ask(const char* verb) const {
    return interpreter::ask({{"do", verb}, {"instance", number_}});
  }

  /// If the allocator poisons. PyTorch's memory on a GPU does not come from malloc, and its `empty`
  /// would hand back the very block that holds the last result.
  void poison_gpu_cache() const {
    Gpu* gpu = context_.allocator.options().poison ? gpu_of(context_.allocator) : nullptr;
    if (gpu == nullptr) return;
    for (const Json& block : ask("free_gpu_blocks"))
      gpu->fill(interpreter::address_in(block.at(0)), kPoisonByte, block.at(1));
    gpu->synchronize();
  }

  /// `lent` has one key, which says whether it is a dense tensor, a batch's items, or all of them
  /// in one tensor: as pixels, packed or padded. Python has checked the shapes of the last two.
  Value borrowed(const Json& lent, const Operand& operand) const {
    const auto borrow = [&](const Json& loan) {
      return interpreter::borrow(loan, problem_.device);
    };
    if (lent.contains("dense")) return {operand.name, borrow(lent["dense"])};
    if (lent.contains("pixels"))
      return cut_into_items(borrow(lent["pixels"]), operand, default_allocator());
    if (lent.contains("packed")) {
      return {operand.name, Ragged::packed(borrow(lent["packed"]),
                                           offsets_of(operand.lengths, default_allocator()))};
    }
    std::vector<Tensor> items;
    if (lent.contains("padded")) {
      const Tensor padded = borrow(lent["padded"]);
      for (const int64_t length : operand.lengths.values())
        items.push_back(padded.select(0, std::ssize(items)).narrow(0, 0, length));
    } else {
      items = interpreter::borrow_each(lent.at("items"), problem_.device);
    }
    return {operand.name, Ragged::list(std::move(items))};
  }

  Values borrowed(const Json& loans, const std::vector<Operand>& operands) const {
    Values values;
    for (const Operand& operand : operands) {
      try {
        values.push_back(borrowed(loans.at(operand.name), operand));
      } catch (const InputError& error) {
        throw MalformedOutput(fmt::format("{}: {}", operand.name, error.what()));
      }
    }
    return values;
  }

  Problem problem_;
  Context context_;
  int64_t number_ = 0;
};

/// The mask that SDPA takes on the CPU, which has an element for each pair of rows in a bin.
double dense_block_mask_bytes(const Problem& problem) {
  if (is_gpu(problem.device) || problem.op->row_mixing != RowMixing::attention) return 0;
  const auto width = static_cast<double>(problem.lengths.longest());
  return width * width *
         static_cast<double>(block_masked_bins(problem.lengths) * size_of(problem.dtype()));
}

int64_t least_bytes_of(const Problem& problem, BatchLayout layout, bool padded) {
  const double growth = padded ? 1 / problem.fill() : 1;
  double bytes = layout == BatchLayout::block_masked ? dense_block_mask_bytes(problem) : 0;
  const auto add = [&](const Operand& operand) {
    bytes += static_cast<double>(operand.bytes()) * (operand.is_ragged() ? growth : 1);
  };
  std::ranges::for_each(problem.inputs, add);
  for (const Operand& output : problem.outputs) {
    if (!problem.updates_in_place(output.name)) add(output);
  }
  return static_cast<int64_t>(std::min(bytes, 0x1p62));
}

auto why_declined(const std::string& backend, Weights weights) {
  return [backend, weights](const Problem& problem) -> std::optional<std::string> {
    const Json reason = interpreter::ask(request_about(
        "why unsupported", backend, problem, {.constants = fresh_constants(problem, weights)}));
    return reason.is_null() ? std::nullopt : std::optional(string_of(reason));
  };
}

}  // namespace

Backend under_weights(Backend backend, Weights weights) {
  if (Plugin{.file = backend.plugin}.is_python())
    backend.why_unsupported = why_declined(backend.name, weights);
  return backend;
}

Backend python_backend(const Json& description) {
  const std::string name = description.at("name");
  require_known_options(name, description.value("op_options", std::vector<std::string>()));
  const BatchLayout layout = parse_batch_layout(string_of(description.at("layout")));
  return {.name = name,
          .summary = description.at("summary"),
          .why_unsupported = why_declined(name, Weights::changing),
          .start =
              [name](const Problem& problem, const Context& context) {
                return std::make_unique<PythonExecution>(name, problem, context);
              },
          .least_bytes =
              [name, layout](const Problem& problem) {
                return least_bytes_of(problem, layout,
                                      interpreter::ask(request_about("pads", name, problem, {})));
              },
          .layout = layout};
}

}  // namespace jagbench
