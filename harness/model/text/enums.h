#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "impl/backends/backend.h"
#include "impl/core/device.h"
#include "impl/core/dtype.h"
#include "impl/ops/op.h"
#include "impl/sampling/samplers.h"

namespace jagbench {

using Names = std::vector<std::string>;

inline Names names_for(BatchLayout /*any*/) { return batch_layout_names(); }
inline Names names_for(Device /*any*/) { return device_names(); }
inline Names names_for(DType /*any*/) { return dtype_names(); }
inline Names names_for(Order /*any*/) { return order_names(); }
inline Names names_for(Pass /*any*/) { return pass_names(); }
inline Names names_for(Sampler /*any*/) { return sampler_names(); }

/// An enumeration whose `names_for`, declared beside it, lists its values in order. Those names are
/// what users type, and what JSON holds.
template <class Enum>
concept NamedEnum = std::is_enum_v<Enum> && requires(Enum value) {
  names_for(value);
};

template <NamedEnum Enum>
const Names& all_names() {
  static const Names names = names_for(Enum{});
  return names;
}

template <NamedEnum Enum>
const std::string& name_of(Enum value) {
  return all_names<Enum>()[static_cast<size_t>(value)];
}

}  // namespace jagbench
