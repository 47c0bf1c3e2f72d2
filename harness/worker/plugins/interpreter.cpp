#include "harness/worker/plugins/interpreter.h"

#include "impl/backends/backend.h"
#include "impl/core/dlpack.h"
#include "impl/core/error.h"
#include "impl/kernels/gpu.h"

namespace jagbench::interpreter {
namespace {

Callbacks connected{};

Json answer_in(const std::string& reply) {
  Json answer = Json::parse(reply);
  if (!answer.is_object() || !answer.contains("raised")) return answer;
  const std::string& kind = string_of(answer["raised"]);
  const std::string& text = string_of(answer.at("text"));
  if (kind == "unsupported") throw Unsupported(text);
  if (kind == "malformed") throw MalformedOutput(text);
  if (kind == "input") throw InputError(text);
  if (kind == "memory") throw std::bad_alloc();
  throw std::runtime_error(text);
}

/// DLManagedTensorVersioned, which DLPack's header lacks before 1.0. NumPy takes any other for
/// read-only.
struct Versioned {
  uint32_t major = 1;
  uint32_t minor = 0;
  void* manager_ctx = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  uint64_t flags = 0;
  DLTensor dl_tensor{};
};

struct Loan {
  Tensor tensor;
  DLManagedTensor unversioned{};
  Versioned versioned{};
};

DLDeviceType gpu_device_type = kDLCUDA;

DLDeviceType device_type_of(Device device) { return is_gpu(device) ? gpu_device_type : kDLCPU; }

template <class Managed>
uintptr_t offer(Loan* loan, Managed& managed) {
  managed.dl_tensor = to_dlpack(loan->tensor);
  managed.dl_tensor.device.device_type = device_type_of(loan->tensor.device());
  managed.manager_ctx = loan;
  managed.deleter = [](Managed* self) { delete static_cast<Loan*>(self->manager_ctx); };
  return reinterpret_cast<uintptr_t>(&managed);
}

std::pair<uintptr_t, uintptr_t> offer(const Tensor& tensor) {
  auto* loan = new Loan{tensor};
  return {offer(loan, loan->unversioned), offer(loan, loan->versioned)};
}

template <class Managed>
Tensor take_over(uintptr_t address, Device device) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const std::shared_ptr<Managed> managed(reinterpret_cast<Managed*>(address), [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  if (managed->dl_tensor.device.device_type != device_type_of(device))
    refuse("it is not on {}", name_of(device));
  return from_dlpack(managed->dl_tensor, managed, gpu_if_any(device));
}

Tensor take_over(const Json& address, const Json& is_versioned, Device device) {
  return is_versioned.get<bool>() ? take_over<Versioned>(address, device)
                                  : take_over<DLManagedTensor>(address, device);
}

}  // namespace

void connect(Callbacks callbacks) { connected = callbacks; }

bool is_connected() { return connected.ask != nullptr; }

Json ask(const Json& request) {
  if (!is_connected()) throw std::logic_error("no interpreter hosts this worker");
  std::string reply;
  connected.ask(dump(request).c_str(), &reply);
  return answer_in(reply);
}

void run(int64_t execution) {
  std::string reply;
  connected.run(execution, &reply);
  if (!reply.empty()) answer_in(reply);
}

void tell(const char* verb, int64_t instance) noexcept {
  try {
    ask({{"do", verb}, {"instance", instance}});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // At worst something is not freed.
  }
}

Json lend(const Tensor& tensor) { return offer(tensor); }

Json lend(const Value& value) {
  if (!value.is_ragged()) return {{"dense", lend(value.dense())}};
  const Ragged& batch = value.ragged();
  if (batch.is_packed()) {
    const auto* offsets = batch.offsets().data_as<const int64_t>();
    return {{"values", lend(batch.values())},
            {"offsets", std::vector(offsets, offsets + batch.size() + 1)}};
  }
  std::vector<uintptr_t> unversioned;
  std::vector<uintptr_t> versioned;
  for (const Tensor& item : batch.members())
    std::tie(unversioned.emplace_back(), versioned.emplace_back()) = offer(item);
  return {{"items", Json::array({unversioned, versioned})}};
}

Tensor borrow(const Json& loan, Device device) { return take_over(loan.at(0), loan.at(1), device); }

std::vector<Tensor> borrow_each(const Json& loans, Device device) {
  std::vector<Tensor> tensors;
  tensors.reserve(loans.at(0).size());
  for (const Json& address : loans.at(0))
    tensors.push_back(take_over(address, loans.at(1).at(tensors.size()), device));
  return tensors;
}

void set_gpu_device_type(int type) { gpu_device_type = static_cast<DLDeviceType>(type); }

}  // namespace jagbench::interpreter
