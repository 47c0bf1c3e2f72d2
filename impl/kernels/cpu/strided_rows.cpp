#include "impl/kernels/cpu/strided_rows.h"

#include <cstring>
#include <utility>

#include "impl/core/strided_runs.h"
#include "impl/kernels/cpu/lookahead.h"

namespace jagbench::cpu {
namespace {

/// 16 bytes, which every CPU of interest can shuffle.
template <class Word>
struct Lanes {
  static constexpr int kCount = 16 / sizeof(Word);
  using Vector [[gnu::vector_size(16)]] = Word;

  /// Interleaves the lower or upper halves of two vectors.
  template <int kHalf, int... kLane>
  static Vector zip(Vector a, Vector b, std::integer_sequence<int, kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (kHalf * kCount / 2 + kLane / 2 + kLane % 2 * kCount)...);
  }

  /// A square of kCount: log2(kCount) perfect shuffles make a transpose.
  static void transpose(const Word* from, int64_t from_stride, Word* to, int64_t to_stride) {
    constexpr std::make_integer_sequence<int, kCount> kLanes;
    Vector rows[kCount];
    for (int i = 0; i < kCount; ++i) std::memcpy(&rows[i], from + i * from_stride, 16);
    for (int step = 1; step < kCount; step *= 2) {
      Vector next[kCount];
      for (int i = 0; i < kCount / 2; ++i) {
        next[2 * i] = zip<0>(rows[i], rows[i + kCount / 2], kLanes);
        next[2 * i + 1] = zip<1>(rows[i], rows[i + kCount / 2], kLanes);
      }
      for (int i = 0; i < kCount; ++i) rows[i] = next[i];
    }
    for (int i = 0; i < kCount; ++i) std::memcpy(to + i * to_stride, &rows[i], 16);
  }
};

/// to[j][i] = from[i][j], for `height` rows of `width`.
template <class Word>
void transpose(const Word* from, int64_t from_stride, int64_t height, int64_t width, Word* to,
               int64_t to_stride) {
  constexpr int64_t kSide = Lanes<Word>::kCount;
  // Rows a power of two apart share a few cache sets, so each line is used whole while it is there.
  constexpr int64_t kTile = 64 / sizeof(Word);
  for (int64_t top = 0; top < height; top += kTile) {
    const int64_t bottom = std::min(top + kTile, height);
    for (int64_t j = 0; j < width; j += kSide) {
      int64_t i = top;
      for (; j + kSide <= width && i + kSide <= bottom; i += kSide) {
        Lanes<Word>::transpose(from + i * from_stride + j, from_stride, to + j * to_stride + i,
                               to_stride);
      }
      for (; i < bottom; ++i) {
        for (int64_t k = j; k < std::min(j + kSide, width); ++k) {
          std::memcpy(to + k * to_stride + i, from + i * from_stride + k, sizeof(Word));
        }
      }
    }
  }
}

template <class Word>
void copy_words(const Dims& shape, const std::byte* source, const Dims& from, std::byte* target,
                const Dims& to) {
  const auto* in = reinterpret_cast<const Word*>(source);
  auto* out = reinterpret_cast<Word*>(target);
  if (shape.rank() == 2 && from[0] == 1 && to[1] == 1)
    return transpose<Word>(in, from[1], shape[1], shape[0], out, to[0]);
  if (shape.rank() == 2 && from[1] == 1 && to[0] == 1)
    return transpose<Word>(in, from[0], shape[0], shape[1], out, to[1]);
  for_each_run(shape, from, to, [&](const Run& run) {
    if (run.first_step == 1 && run.second_step == 1) {
      std::memcpy(out + run.second_start, in + run.first_start,
                  static_cast<size_t>(run.count) * sizeof(Word));
      return;
    }
    for (int64_t i = 0; i < run.count; ++i) {
      std::memcpy(out + run.second_start + i * run.second_step,
                  in + run.first_start + i * run.first_step, sizeof(Word));
    }
  });
}

Dims with_rows(Dims shape, int64_t rows) {
  shape[0] = rows;
  return shape;
}

std::byte* row_start(const Tensor& tensor, int64_t row) {
  return tensor.data() + row * tensor.strides()[0] * size_of(tensor.dtype());
}

}  // namespace

void copy_strided(const Dims& shape, DType dtype, const std::byte* source, const Dims& from,
                  std::byte* target, const Dims& to) {
  switch (size_of(dtype)) {
    case 8: return copy_words<uint64_t>(shape, source, from, target, to);
    case 4: return copy_words<uint32_t>(shape, source, from, target, to);
    case 2: return copy_words<uint16_t>(shape, source, from, target, to);
    default: return copy_words<uint8_t>(shape, source, from, target, to);
  }
}

void read_rows(const Tensor& from, int64_t first_row, int64_t rows, std::byte* to) {
  // A transpose writes a little of many rows at a time, so they are fetched, and few enough to
  // stay.
  constexpr int64_t kRowsAtATime = 32;
  const int64_t row_bytes = from.shape().without(0).product() * size_of(from.dtype());
  const int64_t step = row_bytes >= 128 ? kRowsAtATime : std::max<int64_t>(rows, 1);
  for (int64_t done = 0; done < rows; done += step) {
    const Dims shape = with_rows(from.shape(), std::min(step, rows - done));
    Lookahead(to, done * row_bytes).advance(std::min<int64_t>(shape[0] * row_bytes, 65536));
    copy_strided(shape, from.dtype(), row_start(from, first_row + done), from.strides(),
                 to + done * row_bytes, shape.contiguous_strides());
  }
}

void write_rows(const std::byte* from, const Tensor& to, int64_t first_row, int64_t rows) {
  const Dims shape = with_rows(to.shape(), rows);
  copy_strided(shape, to.dtype(), from, shape.contiguous_strides(), row_start(to, first_row),
               to.strides());
}

void read_rows(const Segments& from, int64_t segment, int64_t first_row, int64_t rows,
               std::byte* to, Stores stores) {
  if (rows <= 0) return;
  if (from.views != nullptr)
    return read_rows(from.view(segment), from.first_row(segment) + first_row, rows, to);
  copy_bytes(from.data<std::byte>(segment, first_row), rows * from.row_bytes, to, stores);
}

}  // namespace jagbench::cpu
