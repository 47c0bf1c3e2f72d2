#pragma once

#include <cstdint>
#include <functional>

namespace jagbench {

/// The mean wall time of `calls` consecutive calls, in nanoseconds, by Google Benchmark.
double time_calls(const std::function<void()>& call, int64_t calls);

}  // namespace jagbench
