#pragma once

#include <cstdint>

#include "impl/core/error.h"

namespace jagbench {

/// A refusal that starts with its place in a file, as in "line 3: ".
class PlacedError : public InputError {
 public:
  using InputError::InputError;
};

/// Calls `body`, and gives any refusal that has no place yet that of the `unit` whose `number` is
/// current by then.
template <class Body>
void at_place(const char* unit, const int64_t& number, Body&& body) {
  try {
    body();
  } catch (const PlacedError&) {
    throw;
  } catch (const InputError& error) {
    throw PlacedError(fmt::format("{} {}: {}", unit, number, error.what()));
  }
}

}  // namespace jagbench
