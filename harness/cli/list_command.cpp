#include "harness/cli/commands.h"
#include "harness/cli/listing.h"
#include "harness/cli/table.h"
#include "harness/model/machine.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/plan/spec_file.h"
#include "harness/supervisor/sizes/summary.h"
#include "harness/supervisor/sizes/workloads.h"
#include "harness/supervisor/workers/plugin_proxies.h"
#include "harness/supervisor/workers/worker.h"
#include "suites/embedded.h"

namespace jagbench {
namespace {

Listing list_ops(const Catalog& catalog) {
  Json entries = Json::array();
  Table table({"op", "inputs", "backward", "computes", "parameters"}, "lllll");
  for (const Op& op : catalog.ops) {
    const Json params = params_to_json(op.defaults);
    entries.push_back({{"name", op.name},
                       {"summary", op.summary},
                       {"inputs", names_of(op.inputs)},
                       {"params", params},
                       {"backward", op.has(Pass::backward)}});
    std::vector<std::string> defaults;
    for (const auto& param : params.items())
      defaults.push_back(param.key() + '=' + dump(param.value()));
    std::vector<std::string> inputs = names_of(op.inputs);
    // An encoder layer's would be wider than a terminal.
    if (inputs.size() > 4)
      inputs = {inputs[0], inputs[1], fmt::format("{} more", inputs.size() - 2)};
    table.add({op.name, joined(inputs), op.has(Pass::backward) ? "yes" : "", op.summary,
               joined(defaults)});
  }
  return {entries, table.text()};
}

/// The JSON has only the devices that a sweep can run on.
Listing list_devices(const Catalog& /*catalog*/) {
  const Machine& machine = this_machine();
  const std::string cpu =
      fmt::format("{}, {} cores, {}, {}", machine.cpu, machine.cores, machine.simd,
                  format_bytes(static_cast<double>(machine.memory_bytes)));
  Json entries = Json::array({{{"name", "cpu"}, {"summary", cpu}}});
  Table table({"device", "hardware"}, "ll");
  table.add({"cpu", cpu});
  for (const Device device : {Device::cuda, Device::cuda_sim}) {
    std::string summary;
    try {
      const GpuRecord gpu = probe_gpu(device);
      summary = device == Device::cuda_sim
                    ? "the CUDA kernels on a simulator, only for check"
                    : fmt::format("{}, {} multiprocessors, {}", gpu.name, gpu.multiprocessors,
                                  format_bytes(static_cast<double>(gpu.memory_bytes)));
      if (device == Device::cuda) entries.push_back({{"name", "cuda"}, {"summary", summary}});
    } catch (const InputError& error) {
      summary = error.what();
    }
    table.add({std::string(name_of(device)), summary});
  }
  return {entries, table.text()};
}

Listing list_workloads(const Catalog& /*catalog*/) {
  Json entries = Json::array();
  Table real({"workload", "counts", "median", "longest", "fill", "from"}, "llrrrl");
  for (const Workload& workload : workloads()) {
    const SizeSource source(workload.name);
    const int64_t median = size_percentile(source.ranked(), 50);
    entries.push_back({{"name", workload.name},
                       {"kind", "workload"},
                       {"unit", workload.unit},
                       {"count", source.stored().count()},
                       {"median", median},
                       {"max", source.largest()},
                       {"credit", workload.credit}});
    real.add({workload.name, workload.unit, std::to_string(median),
              std::to_string(source.largest()), fmt::format("{:.2f}", source.stored().fill()),
              workload.credit});
  }
  Table made({"generator", "makes"}, "ll");
  for (const Generator& generator : generators()) {
    entries.push_back(
        {{"name", generator.name}, {"kind", "generator"}, {"summary", generator.summary}});
    made.add({generator.name, generator.summary});
  }
  for (const QueryMix& mix : query_mixes()) made.add({mix.name + "SOURCE", mix.summary});
  made.add({"2q2k_32q1s1k",
            "a batch in vLLM's notation: here 2 prefills of 2,048, and 32 decodes on 1,024 keys"});
  return {entries, real.text() + '\n' + made.text()};
}

/// The JSON has only the sweeps that can run here.
Listing list_sweeps(const Catalog& catalog) {
  Json entries = Json::array();
  Table table({"sweep", "cells", "covers"}, "lrl");
  for (const std::string& name : names_of(embedded_sweeps())) {
    const Spec spec = parse_spec(catalog, read_spec(name), {});
    const Plan plan(catalog, spec);
    const size_t cells = plan.cell_count();
    const auto is_peer = [&](const std::string& backend) {
      return catalog.backend(backend).plugin == kPeers;
    };
    const std::string& summary = spec.description;
    if (std::ranges::none_of(plan.problems().front().backends, is_peer) || peers_are_installed())
      entries.push_back({{"name", name}, {"summary", summary}, {"cells", cells}});
    table.add({name, std::to_string(cells), summary});
  }
  return {entries, table.text()};
}

struct Topic {
  std::string name;
  std::function<Listing(const Catalog&)> list;
};

std::vector<Topic> topics(bool with_cuda) {
  return {{"ops", list_ops},
          {"backends", [=](const Catalog& all) { return list_backends(all, with_cuda); }},
          {"devices", list_devices},
          {"workloads", list_workloads},
          {"sweeps", list_sweeps}};
}

}  // namespace

std::vector<std::string> list_topics() { return names_of(topics(false)); }

int list_command(const Catalog& built_in, const Invocation& invocation) {
  const Catalog catalog = with_plugins(built_in, invocation.plugins);
  const bool with_cuda =
      std::ranges::any_of(invocation.flags(catalog).grid.values(&Axes::device), is_gpu);
  const std::vector<Topic> all = topics(with_cuda);
  if (invocation.operands.size() != 1) refuse("list takes one of {}", joined(list_topics()));
  const Listing listing = get_named(all, invocation.operands[0], "list").list(catalog);
  fmt::print("{}", invocation.json ? dump(listing.entries, 2) + '\n' : listing.text);
  return kExitOk;
}

}  // namespace jagbench
