#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "impl/core/allocator.h"

namespace jagbench {

/// A weight, rearranged as one kind of kernel reads it.
struct WeightForm {
  explicit WeightForm(std::shared_ptr<Storage> room) : storage(std::move(room)) {}

  std::shared_ptr<Storage> storage;
  /// Only a constant weight's form is filled under this. Any other is filled at every call.
  std::once_flag filled;
  bool has_subnormal = false;
};

/// Stands for a dense input whose elements never change, and keeps the forms that kernels make of
/// it. Any number of executions may share one, from any threads, if all give it the same elements.
class ConstantWeight {
 public:
  /// The form that `key` names, allocated when it is first asked for. Kernels that arrange the
  /// weight differently must use different keys.
  std::shared_ptr<WeightForm> form(const std::string& key, int64_t bytes,
                                   const Allocator& allocator) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<WeightForm>& form = forms_[key];
    if (form == nullptr)
      form = std::make_shared<WeightForm>(allocator.allocate(bytes, Purpose::workspace));
    return form;
  }

  /// Of all its forms so far.
  int64_t bytes() const {
    const std::scoped_lock lock(mutex_);
    int64_t total = 0;
    for (const auto& [key, form] : forms_) total += form != nullptr ? form->storage->bytes() : 0;
    return total;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<WeightForm>> forms_;
};

}  // namespace jagbench
