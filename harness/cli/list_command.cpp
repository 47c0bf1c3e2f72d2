#include "harness/cli/commands.h"
#include "harness/cli/table.h"
#include "harness/results/machine.h"
#include "harness/sweep/plan.h"
#include "harness/text/numbers.h"
#include "harness/workload/workloads.h"
#include "suites/embedded.h"

namespace jagbench {
namespace {

/// What --json prints, and the same for a reader.
struct Listing {
  Json entries;
  std::string text;
};

std::string joined(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
  return text;
}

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

std::vector<std::string> supported_dtypes(const Catalog& catalog, const Backend& backend,
                                          const Op& op) {
  std::vector<std::string> dtypes;
  const Reference& reference = catalog.reference(op.name);
  for (const DType dtype : reference.variants.front().dtypes) {
    const Recipe recipe{.op = op.name, .dtype = dtype, .lengths = Lengths({2, 1}), .dim = 8};
    if (!backend.why_unsupported(problem_of(recipe, op, reference)))
      dtypes.push_back(name_of(dtype));
  }
  return dtypes;
}

Listing list_backends(const Catalog& catalog) {
  Json entries = Json::array();
  Table summaries({"backend", "strategy"}, "ll");
  std::vector<std::string> header{"op"};
  for (const Backend& backend : catalog.backends) {
    entries.push_back(
        {{"name", backend.name}, {"summary", backend.summary}, {"ops", Json::object()}});
    summaries.add({backend.name, backend.summary});
    header.push_back(backend.name);
  }
  Table support(header, std::string(header.size(), 'l'));
  for (const Op& op : catalog.ops) {
    std::vector<std::string> row{op.name};
    for (size_t i = 0; i < catalog.backends.size(); ++i) {
      const auto dtypes = supported_dtypes(catalog, catalog.backends[i], op);
      if (!dtypes.empty()) entries[i]["ops"][op.name] = {{"dtypes", dtypes}};
      row.push_back(dtypes.empty() ? "-" : joined(dtypes));
    }
    support.add(row);
  }
  return {entries, summaries.text() + '\n' + support.text()};
}

Listing list_devices(const Catalog& /*catalog*/) {
  const Machine& machine = this_machine();
  const std::string summary =
      fmt::format("{}, {} cores, {}, {}", machine.cpu, machine.cores, machine.simd,
                  format_bytes(static_cast<double>(machine.memory_bytes)));
  Table table({"device", "hardware"}, "ll");
  table.add({"cpu", summary});
  return {Json::array({{{"name", "cpu"}, {"summary", summary}}}), table.text()};
}

Listing list_workloads(const Catalog& /*catalog*/) {
  Json entries = Json::array();
  Table real({"workload", "counts", "median", "longest", "fill", "from"}, "llrrrl");
  for (const Workload& workload : workloads()) {
    const SizeSource source(workload.name);
    const int64_t median = source.quantile(0, 1);
    entries.push_back({{"name", workload.name},
                       {"kind", "workload"},
                       {"unit", workload.unit},
                       {"count", source.stored().lengths.size()},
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
  return {entries, real.text() + '\n' + made.text()};
}

Listing list_sweeps(const Catalog& catalog) {
  Json entries = Json::array();
  Table table({"sweep", "cells", "covers"}, "lrl");
  for (const std::string& name : names_of(embedded_sweeps())) {
    const Spec spec = load_spec(catalog, name, Json::object());
    const size_t cells = Plan(catalog, spec).cell_count();
    const auto summary = spec.get<std::string>("description");
    entries.push_back({{"name", name}, {"summary", summary}, {"cells", cells}});
    table.add({name, std::to_string(cells), summary});
  }
  return {entries, table.text()};
}

struct Topic {
  std::string name;
  Listing (*list)(const Catalog& catalog);
};

}  // namespace

int list_command(const Catalog& catalog, const Invocation& invocation) {
  const std::vector<Topic> topics{{"ops", list_ops},
                                  {"backends", list_backends},
                                  {"devices", list_devices},
                                  {"workloads", list_workloads},
                                  {"sweeps", list_sweeps}};
  if (invocation.operands.size() != 1) refuse("list takes one of {}", joined(names_of(topics)));
  const Listing listing = get_named(topics, invocation.operands[0], "list").list(catalog);
  fmt::print("{}", invocation.json ? dump(listing.entries, 2) + '\n' : listing.text);
  return kExitOk;
}

}  // namespace jagbench
