#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "impl/core/error.h"

// Look-ups in short lists of things that have a `name`: ops, backends, operands, workloads.
namespace jagbench {

template <class Entry>
std::vector<std::string> names_of(const std::vector<Entry>& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const Entry& entry : entries) names.emplace_back(entry.name);
  return names;
}

/// Null when there is no such entry.
template <class Entry>
const Entry* find_named(const std::vector<Entry>& entries, std::string_view name) {
  for (const Entry& entry : entries) {
    if (entry.name == name) return &entry;
  }
  return nullptr;
}

/// Refuses an unknown name, calling it a `what` and offering the nearest.
template <class Entry>
const Entry& get_named(const std::vector<Entry>& entries, std::string_view name,
                       std::string_view what) {
  if (const Entry* entry = find_named(entries, name)) return *entry;
  refuse_unknown(what, name, names_of(entries));
}

}  // namespace jagbench
