#include "impl/plugins/shared_object.h"

#include <dlfcn.h>

#include "impl/core/error.h"
#include "impl/plugins/plugin_call.h"

namespace jagbench {
namespace {

void throw_if(const char* failure) {
  if (failure != nullptr) throw std::runtime_error(failure);
}

class PluginExecution final : public Execution {
 public:
  PluginExecution(const JagbenchBackend& backend, const Problem& problem, const Context& context)
      : backend_(backend), call_(problem, context, backend.layout) {}
  PluginExecution(const PluginExecution&) = delete;
  PluginExecution& operator=(const PluginExecution&) = delete;
  ~PluginExecution() override {
    if (planned_ && backend_.destroy != nullptr) backend_.destroy(state_);
  }

  void load(const Values& inputs) override { call_.add_inputs(inputs); }

  void plan() override {
    call_.add_outputs();
    int64_t bytes = 0;
    if (backend_.workspace_bytes != nullptr)
      throw_if(backend_.workspace_bytes(call_.get(), &bytes));
    call_.add_workspace(bytes);
    if (call_.is_dry_run() || backend_.plan == nullptr) return;
    throw_if(backend_.plan(call_.get(), &state_));
    planned_ = true;
  }

  void run() override { throw_if(backend_.run(call_.get(), state_)); }

  Values inputs() const override { return call_.inputs(); }
  Values outputs() const override { return call_.outputs(); }
  std::optional<int64_t> launches() const override { return std::nullopt; }

 private:
  const JagbenchBackend& backend_;
  PluginCall call_;
  void* state_ = nullptr;
  bool planned_ = false;
};

std::optional<std::string> why_unsupported(const JagbenchBackend& backend, const Problem& problem) {
  if (problem.device == Device::cuda_sim) return "a plug-in cannot run on the simulator";
  const auto has_grids = [](const Operand& operand) { return operand.grids != nullptr; };
  const bool grids = std::ranges::any_of(problem.inputs, has_grids) ||
                     std::ranges::any_of(problem.outputs, has_grids);
  if (grids && backend.layout == JAGBENCH_PADDED)
    return "a plug-in's padded layout has only one ragged dim";
  PluginCall call(problem, {.allocator = Allocator({.dry_run = true})}, backend.layout);
  call.add_inputs({});
  call.add_outputs();
  const char* reason = nullptr;
  throw_if(backend.why_unsupported(call.get(), &reason));
  return reason != nullptr ? std::optional<std::string>(reason) : std::nullopt;
}

Backend backend_of(const JagbenchBackend& given) {
  if (given.name == nullptr || given.why_unsupported == nullptr || given.run == nullptr)
    refuse("a backend lacks its name, why_unsupported or run");
  if (given.layout < JAGBENCH_PACKED || given.layout > JAGBENCH_LIST)
    refuse("{} asks for the unknown layout {}", quote(given.name), given.layout);
  return {given.name, given.summary != nullptr ? given.summary : "",
          [&given](const Problem& problem) { return why_unsupported(given, problem); },
          [&given](const Problem& problem, const Context& context) {
            return std::make_unique<PluginExecution>(given, problem, context);
          }};
}

}  // namespace

std::vector<Backend> load_shared_object(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    refuse("{}; a plug-in is a shared object, or a file that ends in .py", dlerror());
  auto* entry = reinterpret_cast<decltype(&jagbench_plugin)>(dlsym(library, "jagbench_plugin"));
  if (entry == nullptr) refuse("it exports no jagbench_plugin, which JAGBENCH_PLUGIN defines");
  const JagbenchPlugin* plugin = entry();
  if (plugin == nullptr) refuse("its jagbench_plugin gave null");
  if (plugin->abi_version != JAGBENCH_ABI_VERSION) {
    refuse(
        "it was built for ABI version {}, and this jagbench takes version {}; build it against "
        "this one's headers",
        plugin->abi_version, JAGBENCH_ABI_VERSION);
  }
  std::vector<Backend> backends;
  backends.reserve(static_cast<size_t>(std::max(plugin->backend_count, 0)));
  for (int32_t i = 0; i < plugin->backend_count; ++i)
    backends.push_back(backend_of(plugin->backends[i]));
  return backends;
}

}  // namespace jagbench
