#include "impl/core/card_memory.h"

#include <dlfcn.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "impl/core/error.h"
#include "impl/core/installation.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

struct Module {
  const char* file;
  const char* if_absent;
};

constexpr Module kCuda{
    "libjagbench_cuda.so",
    "no CUDA kernels were built; with nvcc 12.5 or newer, cmake --build adds them"};
constexpr Module kSimulator{"libjagbench_cuda_sim.so", "only scripts/test builds the simulator"};

/// It is never unloaded: its storages may outlive any owner.
CardMemory& load(const Module& module, Device device) {
  const fs::path path = installation_prefix() / "lib" / module.file;
  std::error_code error;
  if (!fs::exists(path, error)) refuse("{} is missing: {}", quote(path.string()), module.if_absent);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* open = library != nullptr ? dlsym(library, kOpenCardSymbol) : nullptr;
  if (open == nullptr) refuse("{}; LD_LIBRARY_PATH may need CUDA's libraries", dlerror());
  return *reinterpret_cast<OpenCard>(open)(device);
}

std::mutex cards_mutex;

std::map<Device, CardMemory*>& cards() {
  static std::map<Device, CardMemory*> loaded;
  return loaded;
}

}  // namespace

CardMemory& card_memory(Device device) {
  if (!is_card(device)) refuse("{} is not a card", name_of(device));
  const std::lock_guard lock(cards_mutex);
  CardMemory*& card = cards()[device];
  if (card == nullptr) card = &load(device == Device::cuda ? kCuda : kSimulator, device);
  return *card;
}

void provide_card(CardMemory& card) {
  const std::lock_guard lock(cards_mutex);
  cards()[card.device()] = &card;
}

CardMemory& load_simulator_as(Device device) { return load(kSimulator, device); }

}  // namespace jagbench
