#pragma once

#include <algorithm>

#include "impl/kernels/cpu/convert.h"
#include "impl/kernels/cpu/lookahead.h"
#include "impl/kernels/cpu/scratch.h"
#include "impl/kernels/kernel.h"

// A kernel's dense operands, seen as A whatever their dtype.
namespace jagbench::cpu {

/// A dense operand as rows of `width` elements.
template <class A>
class DenseRows {
 public:
  DenseRows(const KernelSetup& setup, const char* name, int64_t width)
      : tensor_(setup.dense(name)), width_(width) {}

  /// False for an optional input that was left out, and for its gradient.
  bool given() const { return tensor_.defined(); }

  /// The row itself, or its conversion in `buffer`.
  const A* read(int64_t row, A* buffer) const {
    if (tensor_.dtype() == kDTypeOf<A>) return reinterpret_cast<const A*>(start(row));
    widen(tensor_.dtype(), start(row), width_, buffer);
    return buffer;
  }
  /// Starts a row on its way from memory. The hardware follows on from its first lines.
  [[gnu::always_inline]] void fetch(int64_t row) const {
    Lookahead(start(row), 0).advance(std::min<int64_t>(width_ * size_of(tensor_.dtype()), 1024));
  }
  /// Into `to` in any case; zeros if it was left out.
  void copy_to(int64_t row, A* to) const {
    given() ? widen(tensor_.dtype(), start(row), width_, to)
            : static_cast<void>(std::fill_n(to, width_, 0));
  }
  template <class Wide>
  void write(int64_t row, const Wide* from) const {
    if (given()) narrow(from, width_, tensor_.dtype(), start(row));
  }

 private:
  std::byte* start(int64_t row) const {
    return tensor_.data() + row * width_ * size_of(tensor_.dtype());
  }

  Tensor tensor_;
  int64_t width_;
};

/// The gradient of a shared vector: a sum of rows over all launches. Each thread adds to its own,
/// in double, so that the error does not grow with the size of the batch.
class BatchTotal {
 public:
  BatchTotal(const KernelSetup& setup, const char* name, int64_t width)
      : output_(setup, name, width),
        width_(width),
        threads_(output_.given() ? setup.threads.count : 0),
        totals_(setup.allocator, threads_, width) {}

  void clear() const {
    for (int part = 0; part < threads_; ++part) std::fill_n(totals_[part], width_, 0);
  }
  template <class A>
  [[gnu::always_inline]] void add(int part, const A* row) const {
    if (threads_ == 0) return;
    double* total = totals_[part];
    for (int64_t i = 0, width = width_; i < width; ++i) total[i] += row[i];
  }
  void write() const {
    for (int part = 1; part < threads_; ++part) add(0, totals_[part]);
    output_.write(0, totals_[0]);
  }

 private:
  DenseRows<double> output_;
  int64_t width_;
  int threads_;
  Scratch<double> totals_;
};

}  // namespace jagbench::cpu
