#pragma once

#include <cstdint>

#include "impl/core/allocator.h"
#include "impl/core/dims.h"

namespace jagbench::cpu {

inline constexpr int64_t kLineBytes = 64;
template <class T>
constexpr int64_t kLineElements = kLineBytes / int64_t{sizeof(T)};

/// Workspace of `rows` arrays of `width` elements. Each is rounded up to whole cache lines, so
/// whole vectors may be read and written at its end and threads never share a line.
template <class T>
class Scratch {
 public:
  Scratch(const Allocator& allocator, int64_t rows, int64_t width)
      : row_bytes_(round_up(checked_product(width, sizeof(T)), kLineBytes)),
        storage_(allocator.allocate(checked_product(rows, row_bytes_), Purpose::workspace)) {}

  T* operator[](int64_t row) const {
    return reinterpret_cast<T*>(storage_->data() + row * row_bytes_);
  }

 private:
  int64_t row_bytes_;
  std::shared_ptr<Storage> storage_;
};

}  // namespace jagbench::cpu
