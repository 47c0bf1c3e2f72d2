#include "harness/supervisor/workers/plugin_proxies.h"

#include <array>
#include <filesystem>

#include <iterator>
#include <tuple>
#include "harness/model/declared_op.h"
#include "harness/supervisor/workers/python.h"
#include "harness/supervisor/workers/worker.h"

namespace jagbench {
namespace {

constexpr std::array kPeerLayouts{std::pair("torch-padded", BatchLayout::padded),
                                  std::pair("torch-bucketed", BatchLayout::bucketed),
                                  std::pair("torch-loop", BatchLayout::per_item),
                                  std::pair("torch-foreach", BatchLayout::list),
                                  std::pair("torch-njt", BatchLayout::packed),
                                  std::pair("torch-njt-compiled", BatchLayout::packed),
                                  std::pair("torch-packed", BatchLayout::packed),
                                  std::pair("torch-block-masked", BatchLayout::block_masked),
                                  std::pair("fbgemm", BatchLayout::packed)};
constexpr std::array kEngines{"onnxruntime", "openvino"};

/// What a peer runs on, in words and as pip knows it.
struct Requirement {
  const char* title;
  const char* packages;
};

Requirement requirement_of(const std::string& peer) {
  if (peer == "fbgemm") return {"PyTorch and FBGEMM", "torch fbgemm-gpu"};
  if (peer == "onnxruntime") return {"ONNX Runtime and ONNX", "onnxruntime onnx"};
  if (peer == "openvino") return {"OpenVINO", "openvino"};
  return {"PyTorch", "torch"};
}

/// Its reason becomes a refusal: the user gave a plug-in that cannot be used.
template <class Body>
decltype(auto) refusing_failure(const Body& body) {
  try {
    return body();
  } catch (const WorkerFailure& failure) {
    throw InputError(failure.what());
  }
}

Json ask_python(Worker& worker, const Json& question) {
  return refusing_failure(
      [&] { return worker.ask(request::AskInterpreter{question}, kWorkerStartSeconds).json; });
}

/// Names go into comma-separated lists, file names and commands.
void require_plain_name(const std::string& name) {
  const auto is_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  const auto allowed = [&](char c) { return is_word(c) || c == '_' || c == '-' || c == '.'; };
  if (name.empty() || !is_word(name[0]) || !std::ranges::all_of(name, allowed))
    refuse("the name {} must be letters, digits, '_', '-' and '.'", quote(name));
}

void add_proxy(Catalog& catalog, Backend backend) {
  require_plain_name(backend.name);
  // Our later backends run only if they are named, so a plug-in that had the name first keeps it.
  std::erase_if(catalog.backends, [&](const Backend& ours) {
    return ours.name == backend.name && ours.only_if_named;
  });
  if (find_named(catalog.backends, backend.name) != nullptr)
    refuse("there is already a backend {}; give this one another name", quote(backend.name));
  catalog.backends.push_back(std::move(backend));
}

/// Returns the ops that its backends name.
std::vector<std::string> add_plugin(Catalog& catalog, const Plugin& plugin) {
  catalog.plugins.push_back(plugin);
  const auto worker = refusing_failure([&] { return std::make_shared<Worker>(PluginSet{plugin}); });
  const Json& declared = worker->declared().at(0);
  if (declared.at("backends").empty() && declared.at("ops").empty())
    refuse("it declares no backend and no op");
  for (const Json& op : declared["ops"]) {
    require_plain_name(op.at("name"));
    const auto ask = [worker](const Json& request) { return ask_python(*worker, request); };
    add_declared_op(catalog, plugin.file, op, ask);
  }
  std::vector<std::string> named_ops;
  for (const Json& backend : declared["backends"]) {
    add_proxy(catalog, {.name = backend.at("name"),
                        .summary = printable(string_of(backend.at("summary"))),
                        .why_unsupported = nullptr,
                        .start = nullptr,
                        .plugin = plugin.file,
                        .layout = backend.at("layout")});
    for (const Json& op : backend.value("ops", Json::array())) named_ops.push_back(op);
  }
  return named_ops;
}

std::string summary_if_installed(const Worker& peers, const std::string& name) {
  for (const Json& peer : peers.declared().at(0).at("backends")) {
    if (peer.at("name") == name) return peer.at("summary");
  }
  refuse("{}", what_peer_lacks(name));
}

Catalog with_files(Catalog catalog, const std::vector<std::string>& files,
                   const std::string& flag) {
  std::map<std::string, std::vector<std::string>> named_ops;
  for (const std::string& file : files) {
    with_context(flag + ' ' + quote(file), [&] {
      const std::string digest = digest_of_file(file);
      const Plugin plugin{std::filesystem::absolute(file).lexically_normal().string(), digest};
      if (std::ranges::count(catalog.plugins, plugin) == 0)
        named_ops[file] = add_plugin(catalog, plugin);
    });
  }
  // Only now, as one plug-in may have a backend for another's op.
  for (const auto& entry : named_ops) {
    for (const std::string& op : entry.second)
      with_context(flag + ' ' + quote(entry.first), [&] { catalog.op(op); });
  }
  return catalog;
}

}  // namespace

Catalog with_plugins(Catalog catalog, const std::vector<std::string>& files) {
  catalog.plugins.push_back({kPeers});
  for (const auto& [name, layout] : kPeerLayouts) {
    add_proxy(catalog,
              {name, "", nullptr, nullptr, /*only_if_named=*/true, kPeers, nullptr, layout});
  }
  for (const std::string name : kEngines) {
    const std::string file = kEnginePrefix + name;
    catalog.plugins.push_back({file});
    add_proxy(catalog, {name, "", nullptr, nullptr, /*only_if_named=*/true, file, nullptr,
                        BatchLayout::packed});
  }
  return with_files(std::move(catalog), files, "--plugin");
}

std::string what_peer_lacks(const std::string& name) {
  const Requirement needed = requirement_of(name);
  return fmt::format(
      "{} needs {}, which {} lacks; run 'pip install {}' there, or set JAGBENCH_PYTHON to a Python "
      "that has it",
      name, needed.title, quote(find_python(PythonUse::backends)), needed.packages);
}

bool lacks_engine(const Backend& backend) {
  if (!is_engine(backend.plugin)) return false;
  try {
    return Worker(PluginSet{{backend.plugin}}).declared().at(0).at("backends").empty();
  } catch (const WorkerFailure&) {
    // There is no Python that could have it.
    return true;
  }
}

Catalog with_base_plugins(Catalog catalog, const std::vector<std::string>& files) {
  std::erase_if(catalog.references,
                [&](const Reference& entry) { return is_users(catalog.op(entry.name).plugin); });
  std::erase_if(catalog.ops, [](const Op& entry) { return is_users(entry.plugin); });
  std::erase_if(catalog.backends, [](const Backend& entry) { return is_users(entry.plugin); });
  std::erase_if(catalog.plugins, [](const Plugin& entry) { return is_users(entry.file); });
  // The new plug-ins may have taken the places of built-in entries.
  return with_files(merged(std::move(catalog), Catalog()), files, "--base-plugin");
}

Catalog merged(Catalog catalog, const Catalog& other) {
  const auto add_missing = [](auto& own, const auto& others) {
    for (const auto& entry : others) {
      if (find_named(own, entry.name) == nullptr) own.push_back(entry);
    }
  };
  add_missing(catalog.ops, other.ops);
  add_missing(catalog.references, other.references);
  add_missing(catalog.backends, other.backends);
  for (const Plugin& plugin : other.plugins) {
    if (std::ranges::count(catalog.plugins, plugin) == 0) catalog.plugins.push_back(plugin);
  }
  return catalog;
}

std::vector<PluginRecord> describe_plugins(const Catalog& catalog,
                                           const std::vector<std::string>& backends,
                                           const std::vector<std::string>& ops) {
  std::vector<PluginRecord> described;
  for (const Plugin& plugin : catalog.plugins) {
    std::vector<std::string> names = backends;
    std::erase_if(names,
                  [&](const auto& name) { return catalog.backend(name).plugin != plugin.file; });
    const auto is_its_op = [&](const auto& name) { return catalog.op(name).plugin == plugin.file; };
    if (names.empty() && std::ranges::none_of(ops, is_its_op)) continue;
    const bool peers = is_peers(plugin.file);
    PluginRecord& entry = described.emplace_back();
    if (!peers) std::tie(entry.file, entry.digest) = std::tie(plugin.file, plugin.digest);
    for (const std::string& name : names)
      entry.backends.emplace_back(name, catalog.backend(name).summary);
    std::ranges::copy_if(ops, std::back_inserter(entry.ops), is_its_op);
    if (!plugin.is_python()) continue;
    const auto worker = with_context(
        peers ? fmt::format("{} needs a Python with {}", names.front(),
                            requirement_of(names.front()).title)
              : quote(plugin.file),
        [&] {
          return refusing_failure([&] { return std::make_unique<Worker>(PluginSet{plugin}); });
        });
    for (size_t i = 0; peers && i < names.size(); ++i)
      entry.backends[i].second = summary_if_installed(*worker, names[i]);
    read_stored(ask_python(*worker, {{"do", "versions"}, {"backends", names}}), entry.versions);
  }
  return described;
}

}  // namespace jagbench
