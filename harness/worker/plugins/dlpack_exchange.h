#pragma once

#include "harness/model/text/json.h"
#include "impl/core/value.h"

// Tensors to and from the hosting interpreter, as the addresses of DLPack's managed tensors.
namespace jagbench::interpreter {

/// The addresses of an unversioned and a versioned description. Python must consume exactly one,
/// and the tensor lives until that is deleted.
Json lend(const Tensor& tensor);

/// {"dense": loan}, or {"items": loans} and, if they are packed, "values" and "offsets".
Json lend(const Value& value);

/// Takes over [address, whether it is versioned]. Refuses one that is not on `device`.
Tensor borrow(const Json& loan, Device device);

/// Which of DLPack's device types a GPU's tensors are lent as, and must be borrowed from.
void set_gpu_device_type(int type);

}  // namespace jagbench::interpreter
