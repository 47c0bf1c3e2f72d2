#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace jagbench::advise {

/// The bytes that a batch of so many items needs, or empty if that cannot be told.
using BytesOf = std::function<std::optional<double>(int64_t items)>;

/// The most items, from 0 to `most`, that need at most `limit`; or up to 0.1% fewer. It asks first
/// about `start`, and a few times more if the bytes grow about evenly.
int64_t largest_that_fits(const BytesOf& bytes_of, double limit, int64_t start, int64_t most);

}  // namespace jagbench::advise
