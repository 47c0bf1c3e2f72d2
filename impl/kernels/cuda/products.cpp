#include "impl/kernels/cuda/products.h"

#include "impl/core/error.h"
#include "impl/kernels/cuda/driver.h"
#include "impl/kernels/cuda/stages.h"
#include "impl/kernels/gpu_limits.h"

namespace jagbench::cuda {
namespace {

/// `why_too_large_for_gpu` cannot foresee the rows that buckets, bins or lists bring together.
int as_int(int64_t size) {
  if (size > kLongestMatrixSide)
    refuse("on a GPU, a matrix has at most {} rows or columns, got {}", kLongestMatrixSide, size);
  return static_cast<int>(size);
}

/// A row-major matrix is its transpose in column-major, so the factors change places.
blas::Gemm gemm_of(const Product& p) {
  return {{p.right.transposed, p.left.transposed, as_int(p.columns), as_int(p.rows),
           as_int(p.depth), as_int(p.right.pitch), as_int(p.left.pitch), as_int(p.columns)},
          p.right.data,
          p.left.data,
          p.out};
}

/// Does `count` consecutive products that have no terms, which the library is then spared.
bool settle_if_empty(const Product& product, DType output, float beta, int64_t count = 1) {
  const int64_t bytes = count * product.rows * product.columns * size_of(output);
  if (bytes > 0 && product.depth == 0 && beta == 0) driver::fill(product.out, 0, bytes);
  return bytes == 0 || product.depth == 0;
}

}  // namespace

void multiply(const Product& product, blas::Types types, float beta) {
  if (!settle_if_empty(product, types.output, beta)) blas::gemm(gemm_of(product), types, beta);
}

void multiply_with_bias(const Product& product, DType dtype, const std::byte* bias) {
  if (bias == nullptr) return multiply(product, {dtype, dtype});
  const bool has_terms = product.rows > 0 && product.columns > 0 && product.depth > 0;
  if (has_terms && blas::gemm_with_bias(gemm_of(product), dtype, bias)) return;
  repeat_row(dtype, bias, flat_rows(product.out, product.rows, product.columns * size_of(dtype)));
  multiply(product, {dtype, dtype}, 1);
}

GroupedProducts::GroupedProducts(const KernelSetup& setup)
    : dtype_(setup.problem.dtype()), table_(setup, 3 * setup.largest_launch.segments) {
  const auto most = static_cast<size_t>(setup.largest_launch.segments);
  waiting_.reserve(most);
  shapes_.reserve(most);
  addresses_.reserve(3 * most);
}

void GroupedProducts::run_evenly_spaced(const Product& first, const Product& second, int64_t count,
                                        float beta) const {
  if (settle_if_empty(first, dtype_, beta, count)) return;
  const blas::Gemm from = gemm_of(first);
  const blas::Gemm to = gemm_of(second);
  const int64_t size = size_of(dtype_);
  blas::gemm_strided(from, dtype_,
                     {(to.a - from.a) / size, (to.b - from.b) / size, (to.c - from.c) / size},
                     as_int(count), beta);
}

void GroupedProducts::add(const Product& product, float beta) {
  if (settle_if_empty(product, dtype_, beta)) return;
  const blas::Gemm gemm = gemm_of(product);
  const auto suits = [&](const void* pointer, int leading) {
    return blas::suits_pointer_array(pointer, gemm.shape.k, leading, dtype_);
  };
  if (suits(gemm.a, gemm.shape.lda) && suits(gemm.b, gemm.shape.ldb) &&
      suits(gemm.c, gemm.shape.ldc))
    return waiting_.push_back(gemm);
  blas::gemm(gemm, {dtype_, dtype_}, beta);
}

void GroupedProducts::flush(float beta, bool may_keep_table) {
  if (waiting_.size() < 2 || !run_together(beta, may_keep_table)) {
    for (const blas::Gemm& gemm : waiting_) blas::gemm(gemm, {dtype_, dtype_}, beta);
  }
  waiting_.clear();
}

bool GroupedProducts::run_together(float beta, bool may_keep_table) {
  if (declined_) return false;
  const size_t count = waiting_.size();
  shapes_.resize(count);
  addresses_.resize(3 * count);
  for (size_t i = 0; i < count; ++i) {
    shapes_[i] = waiting_[i].shape;
    addresses_[i] = reinterpret_cast<int64_t>(waiting_[i].a);
    addresses_[count + i] = reinterpret_cast<int64_t>(waiting_[i].b);
    addresses_[2 * count + i] = reinterpret_cast<int64_t>(waiting_[i].c);
  }
  const auto* table = reinterpret_cast<void* const*>(table_.write(addresses_, may_keep_table));
  const blas::Pointers pointers{table, table + count, table + 2 * count};
  const int products = as_int(std::ssize(shapes_));
  if (std::ranges::count(shapes_, shapes_.front()) == products) {
    blas::gemm_batched(shapes_.front(), dtype_, pointers, products, beta);
    return true;
  }
  declined_ = !blas::gemm_grouped(shapes_.data(), dtype_, pointers, products, beta);
  return !declined_;
}

}  // namespace jagbench::cuda
