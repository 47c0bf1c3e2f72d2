#pragma once

#include "harness/model/catalog.h"
#include "harness/model/run_header.h"

// A supervisor runs no plug-in's code, so that none can crash or hang it. Its catalog has only the
// names of their backends, and workers do the rest.
namespace jagbench {

/// `catalog` with the peers, installed or not, and with what each of `files` declares. Refuses a
/// file that cannot be loaded, and a name that is taken.
Catalog with_plugins(Catalog catalog, const std::vector<std::string>& files);

/// The same for a gate's base, which has `files` in place of the plug-ins that `catalog` has.
Catalog with_base_plugins(Catalog catalog, const std::vector<std::string>& files);

/// `catalog`, and what `other` has under names that it lacks.
Catalog merged(Catalog catalog, const Catalog& other);

/// Says what to install for a peer that cannot run here.
std::string what_peer_lacks(const std::string& name);
/// Whether the backend is an engine that is not installed. It starts a worker to ask.
bool lacks_engine(const Backend& backend);

/// Refuses, saying what to install, any of `backends` that is a peer and cannot run here. Returns
/// the file, digest, backends, ops and versions of each plug-in that these or `ops` come from.
std::vector<PluginRecord> describe_plugins(const Catalog& catalog,
                                           const std::vector<std::string>& backends,
                                           const std::vector<std::string>& ops = {});

}  // namespace jagbench
