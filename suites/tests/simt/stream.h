#pragma once

#include <functional>

#include "suites/tests/simt/executor.h"

// The one stream. Work waits on it until the host does, as late as a GPU might run it, so a host
// that forgets to wait sees stale memory.
namespace jagbench::simt {

/// Counts as a launch.
void enqueue(std::function<void()> work);

/// Refuses what a GPU would: the geometry, the arguments' size, and shared memory beyond
/// `allowed_shared_bytes`.
void require_launchable(cuda::driver::Grid grid, size_t allowed_shared_bytes,
                        size_t argument_bytes);

/// Faults if any aligned word of a kernel's argument is an address in this process.
void require_no_host_pointer(const void* argument, size_t bytes);

/// The least that any supported GPU lets a block have.
inline constexpr size_t kMostSharedBytes = size_t{99} << 10;

/// After a fault every call fails, as on a GPU, until this is called.
void forget_fault();

}  // namespace jagbench::simt
