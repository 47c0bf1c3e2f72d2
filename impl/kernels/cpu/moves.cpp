// The ops that only move rows, as bytes of any dtype. Each writes every row of its output, padding
// included, and learns from an input's mask how many rows are worth copying.
#include <array>
#include <cstring>

#include "impl/kernels/cpu/gather.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/schedule.h"
#include "impl/kernels/cpu/strided_rows.h"

namespace jagbench::cpu {
namespace {

/// Fills memory with one value of any dtype.
class Filler {
 public:
  Filler(DType dtype, double value) {
    std::array<double, kPatternBytes> values{};
    values.fill(value);
    write_elements(values.data(), kPatternBytes / size_of(dtype), dtype, pattern_.data(), 1);
    zero_ = std::ranges::count(pattern_, std::byte{0}) == kPatternBytes;
  }

  void fill(std::byte* to, int64_t bytes, Stores stores) const {
    if (zero_) return zero_bytes(bytes, to, stores);
    for (; bytes >= kPatternBytes; bytes -= kPatternBytes, to += kPatternBytes)
      std::memcpy(to, pattern_.data(), kPatternBytes);
    std::memcpy(to, pattern_.data(), static_cast<size_t>(bytes));
  }

 private:
  static constexpr int64_t kPatternBytes = 128;

  alignas(8) std::array<std::byte, kPatternBytes> pattern_{};
  bool zero_;
};

class ToPaddedKernel final : public Kernel {
 public:
  explicit ToPaddedKernel(const KernelSetup& setup)
      : x_(setup.ragged("x")),
        grids_(setup.problem.input("x").grids),
        y_(setup.dense("y")),
        line_bytes_(y_.shape().slice(2, y_.rank()).product() * size_of(y_.dtype())),
        filler_(y_.dtype(), setup.problem.param<double>("value")),
        threads_(setup.threads),
        stores_(stores_for(setup)) {}

  /// A line is a row, or a row of an image's pixels.
  void launch(const Launch& launch) override {
    const Segments& x = launch.operands[x_];
    const Segments lines{.count = x.count, .uniform_rows = y_.shape()[1]};
    Schedule(lines, {.unit_ns = copy_ns(line_bytes_)}, threads_)
        .run([&](int /*part*/, const Piece& piece) {
          const int64_t item = launch.item(piece.segment);
          std::byte* to = y_.data() + (item * lines.uniform_rows + piece.begin) * line_bytes_;
          const int64_t height =
              grids_ ? (*grids_)[static_cast<size_t>(item)][0] : x.real_rows(piece.segment);
          const int64_t real = std::clamp<int64_t>(height - piece.begin, 0, piece.size());
          if (!grids_) read_rows(x, piece.segment, piece.begin, real, to, stores_);
          for (int64_t line = 0; grids_ && line < real; ++line) {
            const int64_t width = (*grids_)[static_cast<size_t>(item)][1];
            read_rows(x, piece.segment, (piece.begin + line) * x.pitch_or(width), width,
                      to + line * line_bytes_, stores_);
            filler_.fill(to + line * line_bytes_ + width * x.row_bytes,
                         line_bytes_ - width * x.row_bytes, stores_);
          }
          filler_.fill(to + real * line_bytes_, (piece.size() - real) * line_bytes_, stores_);
        });
  }

 private:
  size_t x_;
  std::shared_ptr<const std::vector<Dims>> grids_;
  Tensor y_;
  int64_t line_bytes_;
  Filler filler_;
  Threads threads_;
  Stores stores_;
};

class FromPaddedKernel final : public Kernel {
 public:
  explicit FromPaddedKernel(const KernelSetup& setup)
      : x_(setup.dense("x")),
        y_(setup.ragged("y")),
        threads_(setup.threads),
        stores_(stores_for(setup)) {}

  void launch(const Launch& launch) override {
    const Segments& y = launch.operands[y_];
    Schedule(y, {.unit_ns = copy_ns(y.row_bytes)}, threads_)
        .run([&](int /*part*/, const Piece& piece) {
          const int64_t row = launch.item(piece.segment) * x_.shape()[1] + piece.begin;
          copy_bytes(x_.data() + row * y.row_bytes, piece.size() * y.row_bytes,
                     y.data<std::byte>(piece.segment, piece.begin), stores_);
        });
  }

 private:
  Tensor x_;
  size_t y_;
  Threads threads_;
  Stores stores_;
};

class CatKernel final : public Kernel {
 public:
  explicit CatKernel(const KernelSetup& setup)
      : sources_{setup.ragged("x"), setup.ragged("other")},
        y_(setup.ragged("y")),
        threads_(setup.threads),
        stores_(stores_for(setup)) {}

  void launch(const Launch& launch) override {
    const Segments& y = launch.operands[y_];
    Schedule(y, {.unit_ns = copy_ns(y.row_bytes), .segment_ns = 20}, threads_)
        .run([&](int /*part*/, const Piece& piece) {
          int64_t row = piece.begin;
          int64_t before = 0;
          for (const size_t source : sources_) {
            const Segments& from = launch.operands[source];
            const int64_t segment = piece.segment - from.shift;
            if (segment < 0 || segment >= from.count) continue;
            const int64_t after = before + from.real_rows(segment);
            const int64_t end = std::clamp(after, row, piece.end);
            read_rows(from, segment, row - before, end - row, y.data<std::byte>(piece.segment, row),
                      stores_);
            row = end;
            before = after;
          }
          zero_bytes((piece.end - row) * y.row_bytes, y.data<std::byte>(piece.segment, row),
                     stores_);
        });
  }

 private:
  std::array<size_t, 2> sources_;
  size_t y_;
  Threads threads_;
  Stores stores_;
};

}  // namespace

KernelPtr to_padded(const KernelSetup& setup) { return std::make_unique<ToPaddedKernel>(setup); }
KernelPtr from_padded(const KernelSetup& setup) {
  return std::make_unique<FromPaddedKernel>(setup);
}
KernelPtr cat(const KernelSetup& setup) { return std::make_unique<CatKernel>(setup); }

OpKernels to_padded_kernels() { return {{"to_padded"}, to_padded}; }
OpKernels from_padded_kernels() { return {{"from_padded"}, from_padded}; }
OpKernels cat_kernels() { return {{"cat"}, cat}; }

}  // namespace jagbench::cpu
