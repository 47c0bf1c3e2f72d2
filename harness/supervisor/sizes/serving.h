#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/sizes/batch_sizes.h"

namespace jagbench {

// The batches of an inference server, in which an item has few queries or many, on all of its keys.

/// Gives each item of another source its queries, and takes that source's lengths for the keys.
struct QueryMix {
  /// What stands before the other source's name, as in "decode:".
  std::string name;
  std::string summary;
  Lengths (*queries_for)(const BatchSizes& keys);

  BatchSizes on(const BatchSizes& keys) const {
    return {{queries_for(keys), keys.sides.front()}, &queries_and_keys()};
  }
};

const std::vector<QueryMix>& query_mixes();

/// A source's name, taken apart. A file that has the whole name is never taken apart.
struct SourceName {
  explicit SourceName(const std::string& name);

  std::string prefix() const { return mix != nullptr ? mix->name : ""; }

  /// Null if there is no prefix.
  const QueryMix* mix = nullptr;
  std::string rest;
};

/// Whether it starts as vLLM's notation does and has nothing of a path, and no file has that name.
bool is_batch_notation(const std::string& name);

/// The items of "2q2k_32q1s1k", in order. It refuses a text that breaks the notation.
BatchSizes parse_batch_notation(const std::string& text);

}  // namespace jagbench
