#pragma once

#include <string>
#include <vector>

#include "harness/model/catalog.h"
#include "harness/model/text/json.h"

namespace jagbench {

/// What `list --json` prints, and the same for a reader.
struct Listing {
  Json entries;
  std::string text;
};

inline std::string joined(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
  return text;
}

/// The built-in backends, the peers that are installed, and those of plug-ins. Only `with_cuda`
/// does the JSON have those that need a GPU.
Listing list_backends(const Catalog& catalog, bool with_cuda);

bool peers_are_installed();

/// The operands of `list`.
std::vector<std::string> list_topics();

}  // namespace jagbench
