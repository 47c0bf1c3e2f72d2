// A plug-in's backends as C++17 classes. abi.h has the contract.
//
//   struct Mine {
//     static constexpr const char* kName = "mine";
//     static constexpr const char* kSummary = "one line for `jagbench list`";
//     static constexpr int kLayout = JAGBENCH_PACKED;
//     static constexpr const char* kOpOptions[] = {"window"};  // Optional.
//     static std::string why_unsupported(const Call&);  // Empty if it is supported.
//     static int64_t workspace_bytes(const Call&);      // Optional.
//     explicit Mine(const Call&);                       // Optional: the plan.
//     void run(const Call&);
//   };
//   JAGBENCH_PLUGIN(Mine)
//
// An exception from any of them fails the cell, and is its reason.
#pragma once

#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "abi.h"

namespace jagbench::plugin {

template <class T>
T* data(const DLTensor& tensor) {
  return static_cast<T*>(tensor.data);
}

/// A JagbenchCall, with its operands and parameters by name. Asking for one that it lacks throws.
/// It is a temporary: keep a copy of it, and not a reference.
class Call : public JagbenchCall {
 public:
  explicit Call(const JagbenchCall& call) : JagbenchCall(call) {}

  /// With no pass named, it is true only of the forward one.
  bool is(std::string_view op_name, std::string_view pass_name = "forward") const {
    return op_name == op && pass_name == pass;
  }
  bool has_dtype(DLDataTypeCode code, int bits) const {
    return dtype.code == code && dtype.bits == bits;
  }
  bool on_cpu() const { return device.device_type == kDLCPU; }

  bool has_input(std::string_view name) const { return find(inputs, input_count, name) != nullptr; }
  const JagbenchOperand& input(std::string_view name) const {
    return get(inputs, input_count, name);
  }
  const JagbenchOperand& output(std::string_view name) const {
    return get(outputs, output_count, name);
  }
  const JagbenchParam& param(std::string_view name) const { return get(params, param_count, name); }

 private:
  template <class Entry>
  static const Entry* find(const Entry* entries, int count, std::string_view name) {
    for (int i = 0; i < count; ++i) {
      if (name == entries[i].name) return entries + i;
    }
    return nullptr;
  }

  template <class Entry>
  const Entry& get(const Entry* entries, int count, std::string_view name) const {
    if (const Entry* entry = find(entries, count, name)) return *entry;
    throw std::invalid_argument(std::string(op) + " has no '" + std::string(name) + "'");
  }
};

// Nothing below is for a plug-in to name.
namespace detail {

inline const char* kept(std::string text) {
  static std::string last;
  last = std::move(text);
  return last.c_str();
}

/// No exception may cross the C boundary.
template <class Body>
const char* failure_of(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return kept(error.what());
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

template <class T, class = void>
inline constexpr bool kHasWorkspace = false;
template <class T>
inline constexpr bool kHasWorkspace<T, std::void_t<decltype(&T::workspace_bytes)>> = true;

template <class T, class = void>
inline constexpr bool kHasOpOptions = false;
template <class T>
inline constexpr bool kHasOpOptions<T, std::void_t<decltype(T::kOpOptions)>> = true;

template <class T>
void add_op_options(std::string_view backend, std::vector<const char*>& names) {
  if constexpr (kHasOpOptions<T>) {
    if (backend == T::kName) names.assign(std::begin(T::kOpOptions), std::end(T::kOpOptions));
  }
}

template <class... Backends>
const char* const* op_options_of(const char* backend) {
  static std::vector<const char*> names;
  names.clear();
  (add_op_options<Backends>(backend, names), ...);
  names.push_back(nullptr);
  return names.data();
}

template <class T>
JagbenchBackend backend_of() {
  JagbenchBackend backend{};
  backend.name = T::kName;
  backend.summary = T::kSummary;
  backend.layout = T::kLayout;
  backend.why_unsupported = [](const JagbenchCall* call, const char** reason) {
    return failure_of([&] {
      const std::string text = T::why_unsupported(Call(*call));
      if (!text.empty()) *reason = kept(text);
    });
  };
  if constexpr (kHasWorkspace<T>) {
    backend.workspace_bytes = [](const JagbenchCall* call, int64_t* bytes) {
      return failure_of([&] { *bytes = T::workspace_bytes(Call(*call)); });
    };
  }
  backend.plan = [](const JagbenchCall* call, void** state) {
    return failure_of([&] {
      if constexpr (std::is_aggregate_v<T> || !std::is_constructible_v<T, const Call&>) {
        *state = new T();
      } else {
        *state = new T(Call(*call));
      }
    });
  };
  backend.run = [](const JagbenchCall* call, void* state) {
    return failure_of([&] { static_cast<T*>(state)->run(Call(*call)); });
  };
  backend.destroy = [](void* state) { delete static_cast<T*>(state); };
  return backend;
}

template <class... Backends>
const JagbenchPlugin* plugin_of() {
  static const JagbenchBackend backends[] = {backend_of<Backends>()...};
  static const JagbenchPlugin plugin{JAGBENCH_ABI_VERSION, sizeof...(Backends), backends};
  return &plugin;
}

}  // namespace detail
}  // namespace jagbench::plugin

/// Exports one or more backends. Once in a plug-in, outside any namespace.
#define JAGBENCH_PLUGIN(...)                                                \
  extern "C" const JagbenchPlugin* jagbench_plugin() {                      \
    return ::jagbench::plugin::detail::plugin_of<__VA_ARGS__>();            \
  }                                                                         \
  extern "C" const char* const* jagbench_op_options(const char* backend) {  \
    return ::jagbench::plugin::detail::op_options_of<__VA_ARGS__>(backend); \
  }
