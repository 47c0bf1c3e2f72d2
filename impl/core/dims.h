#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>

namespace jagbench {

/// `a * b` and `a + b`; both refuse a result that does not fit 64 bits.
int64_t checked_product(int64_t a, int64_t b);
int64_t checked_sum(int64_t a, int64_t b);

/// Rounds up. `count` must not be negative.
constexpr int64_t ceil_div(int64_t count, int64_t step) { return (count + step - 1) / step; }
constexpr int64_t round_up(int64_t count, int64_t step) { return ceil_div(count, step) * step; }

/// A shape or its strides. Held inline, since a batch may have a million of them.
class Dims {
 public:
  static constexpr int kMaxRank = 6;

  Dims() = default;
  Dims(std::initializer_list<int64_t> sizes);

  int rank() const { return rank_; }
  int64_t operator[](int dim) const { return sizes_[static_cast<size_t>(dim)]; }
  int64_t& operator[](int dim) { return sizes_[static_cast<size_t>(dim)]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }

  /// Refuses to pass kMaxRank.
  void push_back(int64_t size);
  Dims with_front(int64_t size) const;
  Dims without(int dim) const;
  /// Dims [first, last).
  Dims slice(int first, int last) const;

  /// Refuses negative sizes and overflow, even of sizes beside a zero, whose strides would
  /// overflow.
  int64_t product() const;
  /// Row-major strides for this shape, in elements.
  Dims contiguous_strides() const;

  friend bool operator==(const Dims& a, const Dims& b) { return std::ranges::equal(a, b); }

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

/// The dims from the innermost in memory to the outermost.
Dims dims_by_stride(const Dims& strides);

/// Whether two views of `shape` place every element alike. The strides of dims of size 1 do not
/// matter.
bool same_strides(const Dims& shape, const Dims& first, const Dims& second);

/// As "(3, 4)".
std::string to_string(const Dims& dims);

}  // namespace jagbench
