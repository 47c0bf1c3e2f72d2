#include "impl/core/dims.h"

#include "impl/core/error.h"

namespace jagbench {

int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) refuse("the size {} x {} overflows 64 bits", a, b);
  return product;
}

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) refuse("the size {} + {} overflows 64 bits", a, b);
  return sum;
}

Dims::Dims(std::initializer_list<int64_t> sizes) {
  for (const int64_t size : sizes) push_back(size);
}

void Dims::push_back(int64_t size) {
  if (rank_ == kMaxRank) refuse("a tensor may have at most {} dims", kMaxRank);
  (*this)[rank_++] = size;
}

Dims Dims::with_front(int64_t size) const {
  Dims result{size};
  for (const int64_t next : *this) result.push_back(next);
  return result;
}

Dims Dims::without(int dim) const {
  Dims result;
  for (int kept = 0; kept < rank_; ++kept) {
    if (kept != dim) result.push_back((*this)[kept]);
  }
  return result;
}

Dims Dims::slice(int first, int last) const {
  Dims result;
  for (int dim = first; dim < last; ++dim) result.push_back((*this)[dim]);
  return result;
}

int64_t Dims::product() const {
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : *this) {
    if (size < 0) refuse("the shape {} has a negative size", to_string(*this));
    empty = empty || size == 0;
    product = checked_product(product, std::max<int64_t>(size, 1));
  }
  return empty ? 0 : product;
}

Dims Dims::contiguous_strides() const {
  Dims strides = *this;
  int64_t stride = 1;
  for (int dim = rank_ - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    stride = checked_product(stride, std::max<int64_t>((*this)[dim], 1));
  }
  return strides;
}

Dims dims_by_stride(const Dims& strides) {
  Dims order;
  // An insertion sort, since it must be stable and must not allocate.
  for (int dim = strides.rank() - 1; dim >= 0; --dim) {
    order.push_back(dim);
    for (int at = order.rank() - 1;
         at > 0 && strides[static_cast<int>(order[at - 1])] > strides[dim]; --at) {
      std::swap(order[at - 1], order[at]);
    }
  }
  return order;
}

bool same_strides(const Dims& shape, const Dims& first, const Dims& second) {
  for (int dim = 0; dim < shape.rank(); ++dim) {
    if (shape[dim] > 1 && first[dim] != second[dim]) return false;
  }
  return true;
}

std::string to_string(const Dims& dims) {
  std::string text = "(";
  for (int dim = 0; dim < dims.rank(); ++dim) {
    text += fmt::format("{}{}", dim > 0 ? ", " : "", dims[dim]);
  }
  return text + ")";
}

}  // namespace jagbench
