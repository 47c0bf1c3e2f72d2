#pragma once

#include <algorithm>

#include "impl/kernels/kernel.h"

namespace jagbench::cpu {

/// How many threads `work_ns` of work should be shared among.
inline int parts_for(const Threads& threads, double work_ns) {
  return static_cast<int>(
      std::clamp(work_ns / threads.smallest_share_ns, 1.0, static_cast<double>(threads.count)));
}

namespace detail {
void fork_join(int threads, int parts, void (*call)(const void*, int), const void* body);
}

/// Calls `body(part)` for each part, on a thread each. `body` must not throw.
template <class Body>
void for_each_part(const Threads& threads, int parts, const Body& body) {
  constexpr auto call = [](const void* erased, int part) {
    (*static_cast<const Body*>(erased))(part);
  };
  if (parts == 1) return call(&body, 0);
  detail::fork_join(threads.count, parts, call, &body);
}

}  // namespace jagbench::cpu
