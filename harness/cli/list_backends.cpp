#include "harness/cli/listing.h"
#include "harness/cli/table.h"
#include "harness/supervisor/workers/worker.h"

namespace jagbench {
namespace {

constexpr const char* kCudaCaveat =
    "The CUDA kernels have run only on the simulator, never on a GPU.";
constexpr size_t kLineWidth = 100;

const char* key_of(Device device) { return device == Device::cpu ? "ops" : "cuda_ops"; }

/// The names and summaries of that worker's peers. Having no Python is as ordinary as having no
/// PyTorch. `note` is for PyTorch's.
Json installed_peers(Workers& workers, const std::string& file, std::string& note) {
  try {
    Json peers = workers.of({{file}}).declared().at(0).at("backends");
    if (peers.empty()) note = "The torch-* backends appear where PyTorch is installed.";
    return peers;
  } catch (const std::runtime_error& error) {
    note = "There are no torch-* backends: " + printable(error.what());
    return Json::array();
  }
}

/// The "dtypes" in which the backend takes a small, usual call of the op, and whether it has the
/// "backward" pass. Null if there are none.
Json support_of(const Catalog& catalog, const Backend& backend, const Op& op, Device device,
                Workers& workers) {
  constexpr int64_t kDim = 8;
  const auto& case_axes = catalog.reference(op.name).variants.front().sizes.case_axes;
  const auto supports = [&](DType dtype, Pass pass) {
    const InputSpec call{.op = op.name,
                         .dtype = dtype,
                         .pass = pass,
                         .lengths = Lengths({2, 1}),
                         .dim = kDim,
                         .size_axes = case_axes ? case_axes(kDim, {}) : NamedSizes(),
                         .device = device};
    return op.has(pass) &&
           !workers.of(catalog.plugins_for(backend.name, op.name))
                .ask(request::WhyUnsupported{backend.name, call}, kWorkerStartSeconds)
                .reason;
  };
  std::vector<DType> dtypes = catalog.reference(op.name).variants.front().dtypes;
  std::erase_if(dtypes, [&](DType dtype) { return !supports(dtype, Pass::forward); });
  if (dtypes.empty()) return nullptr;
  return {{"dtypes", dtypes}, {"backward", supports(dtypes.front(), Pass::backward)}};
}

Json entry_of(const Catalog& catalog, const Backend& backend, Workers& workers) {
  Json entry{{"name", backend.name},
             {"summary", backend.summary},
             {"only_if_named", backend.only_if_named},
             {"ops", Json::object()},
             {"cuda_ops", Json::object()},
             {"cuda_note", backend.plugin.empty() ? kCudaCaveat : ""}};
  try {
    for (const Op& op : catalog.ops) {
      if (is_peers(backend.plugin) && !op.plugin.empty()) continue;
      for (const Device device : {Device::cpu, Device::cuda}) {
        const Json support = support_of(catalog, backend, op, device, workers);
        if (!support.is_null()) entry[key_of(device)][op.name] = support;
      }
    }
  } catch (const WorkerFailure& failure) {
    const std::string reason = failure.what();
    fmt::print(stderr, "note: {} failed when asked what it supports: {}\n", backend.name,
               printable(reason.substr(0, reason.find('\n'))));
  }
  return entry;
}

std::string brief(const Json& support) {
  return joined(support["dtypes"]) + (support["backward"] ? " +" : "");
}

std::string support_table(const Catalog& catalog, Device device, const Json& entries) {
  std::vector<std::string> header{fmt::format("op on {}", name_of(device))};
  for (const Json& entry : entries) header.push_back(entry["name"]);
  Table table(header, std::string(header.size(), 'l'));
  for (const Op& op : catalog.ops) {
    std::vector<std::string> row{op.name};
    for (const Json& entry : entries) {
      const Json& ops = entry[key_of(device)];
      row.push_back(ops.contains(op.name) ? brief(ops[op.name]) : "-");
    }
    table.add(row);
  }
  return table.text();
}

/// For those that a table has no room for: the ops, grouped by what is supported of them.
std::string support_lines(const Json& entry) {
  const bool alike = entry["ops"] == entry["cuda_ops"];
  std::string text;
  for (const Device device : {Device::cpu, Device::cuda}) {
    std::map<std::string, std::vector<std::string>> groups;
    for (const auto& op : entry[key_of(device)].items())
      groups[brief(op.value())].push_back(op.key());
    for (const auto& [support, ops] : groups) {
      std::string line = fmt::format("{} on {} ({}):", string_of(entry["name"]),
                                     alike ? "cpu and cuda" : name_of(device), support);
      for (const std::string& op : ops) {
        if (line.size() + op.size() >= kLineWidth) text += std::exchange(line, "   ") + '\n';
        line += ' ' + op;
      }
      text += line + '\n';
    }
    if (alike) break;
  }
  return text;
}

}  // namespace

bool peers_are_installed() {
  Workers workers;
  std::string note;
  return !installed_peers(workers, kPeers, note).empty();
}

Listing list_backends(const Catalog& catalog, bool with_cuda) {
  Workers workers;
  std::string note;
  Json peers = installed_peers(workers, kPeers, note);
  for (const Plugin& plugin : catalog.plugins) {
    if (!is_engine(plugin.file)) continue;
    std::string unused;
    for (const Json& engine : installed_peers(workers, plugin.file, unused))
      peers.push_back(engine);
  }
  Json entries = Json::array();
  Json built_in = Json::array();
  Table summaries({"backend", "strategy"}, "ll");
  std::string others;
  for (Backend backend : catalog.backends) {
    if (is_peers(backend.plugin)) {
      const auto is_it = [&](const Json& peer) { return peer.at("name") == backend.name; };
      const auto peer = std::find_if(peers.begin(), peers.end(), is_it);
      if (peer == peers.end()) continue;
      backend.summary = peer->at("summary");
    }
    const Json entry = entry_of(catalog, backend, workers);
    summaries.add({backend.name, backend.summary});
    if (backend.plugin.empty()) built_in.push_back(entry);
    if (!backend.plugin.empty()) others += support_lines(entry);
    // A script that runs each listed backend must not be handed one that its device lacks.
    if (with_cuda || !entry["ops"].empty() || entry["cuda_ops"].empty()) entries.push_back(entry);
  }
  if (note.empty()) note = "A peer may still refuse a call that it is listed as trying.";
  return {entries, fmt::format("{}\n{}\n{}\n{}+ with a backward pass. {}\n{}\n", summaries.text(),
                               support_table(catalog, Device::cpu, built_in),
                               support_table(catalog, Device::cuda, built_in),
                               others.empty() ? "" : others + '\n', kCudaCaveat, note)};
}

}  // namespace jagbench
