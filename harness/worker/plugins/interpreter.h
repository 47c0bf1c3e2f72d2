#pragma once

#include <cstddef>
#include <cstdint>

#include "harness/model/text/json.h"
#include "impl/core/value.h"

// A worker's calls to the Python interpreter that hosts it. The other end is jagbench/_worker. Both
// ship together, so none of this is a promise to anyone.
namespace jagbench::interpreter {

/// Each may answer by `jagbench_reply(reply, json)`.
struct Callbacks {
  void (*ask)(const char* request, void* reply);
  /// For what is inside a clock, or is done between all timed calls. It answers only if it fails.
  void (*run)(int64_t execution, void* reply);
};

/// In place of an execution's number: what the GPU is told inside a clock.
inline constexpr int64_t kSynchronize = 0;
inline constexpr int64_t kStartClock = -1;
inline constexpr int64_t kStopClock = -2;

void connect(Callbacks callbacks);
/// Whether an interpreter hosts this worker.
bool is_connected();

/// Both throw what Python raised: Unsupported, MalformedOutput, InputError, std::bad_alloc, or else
/// a runtime_error with the traceback.
Json ask(const Json& request);
void run(int64_t execution);
/// For destructors, which can do nothing about a failure.
void tell(const char* verb, int64_t instance) noexcept;

inline std::byte* address_in(const Json& number) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(number.get<uintptr_t>());
}

/// The addresses of an unversioned and a versioned description. Python must consume exactly one,
/// and the tensor lives until that is deleted.
Json lend(const Tensor& tensor);

/// {"dense": loan}, {"items": loans}, or for a packed batch {"values": loan, "offsets": numbers}.
/// Many loans go as two columns, since JSON is slow with a small array for each of 70,000 items.
Json lend(const Value& value);

/// Takes over [address, whether it is versioned]. Refuses one that is not on `device`.
Tensor borrow(const Json& loan, Device device);
/// The same for [addresses, whether each is versioned].
std::vector<Tensor> borrow_each(const Json& loans, Device device);

/// Which of DLPack's device types a GPU's tensors are lent as, and must be borrowed from.
void set_gpu_device_type(int type);

}  // namespace jagbench::interpreter
