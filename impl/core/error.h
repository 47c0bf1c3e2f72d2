#pragma once

#include <fmt/core.h>
// Newer versions keep fmt::format out of core.h. For older ones this would only slow the build.
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace jagbench {

/// The caller's input cannot be accepted. The message is one line and names the cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The system refused an allocation.
class OutOfMemory : public std::runtime_error {
 public:
  explicit OutOfMemory(int64_t bytes);
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

/// `text` in single quotes, shortened if long, with control characters escaped so that a message
/// stays on one line and cannot drive the terminal.
std::string quote(std::string_view text);

/// `text` with control characters escaped.
std::string printable(std::string_view text);

/// The choice that the fewest edits make from `name`. `choices` must not be empty.
std::string nearest_choice(std::string_view name, const std::vector<std::string>& choices);

/// Refuses `name` as an unknown `what` ("op", "flag"), offering the nearest of `choices`.
[[noreturn]] void refuse_unknown(std::string_view what, std::string_view name,
                                 const std::vector<std::string>& choices);

/// The position of `name` in `choices`; refuses a name that is not there.
size_t choice_index(std::string_view what, std::string_view name,
                    const std::vector<std::string>& choices);

/// Calls `body`, prefixing any refusal with where it happened: a file, a case, a flag.
template <class Body>
decltype(auto) with_context(std::string_view where, Body&& body) {
  try {
    return body();
  } catch (const InputError& error) {
    refuse("{}: {}", where, error.what());
  }
}

}  // namespace jagbench
