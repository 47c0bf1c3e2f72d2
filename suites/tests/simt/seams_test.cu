// A kernel and the simulator could share a wrong idea of a fragment or of a cuBLAS argument, and
// agree. So the simulator is held here to the manuals' own terms, apart from any kernel.
#include "impl/kernels/cuda/blas.h"
#include "impl/kernels/cuda/launch.cuh"
#include "suites/tests/simt/support.h"

namespace jagbench::cuda {
namespace {

/// From the PTX ISA's "Matrix Fragments for mma.m16n8k16 with floating point type": the rows and
/// columns of lane 0's elements. Another lane adds its group, lane / 4, to A's and C's rows and to
/// B's column, and twice its place in the group, lane % 4, to the other.
constexpr int kRowOfA[] = {0, 0, 8, 8, 0, 0, 8, 8};
constexpr int kColumnOfA[] = {0, 1, 0, 1, 8, 9, 8, 9};
constexpr int kRowOfB[] = {0, 1, 8, 9};
constexpr int kRowOfC[] = {0, 0, 8, 8};
constexpr int kColumnOfC[] = {0, 1, 0, 1};

float a_at(int row, int k) { return static_cast<float>((row * 7 + k * k) % 23 - 11); }
float b_at(int k, int column) { return static_cast<float>((k * 5 + column * column * 3) % 19 - 9); }

template <class T>
struct MultiplyFragments {
  static constexpr int kThreads = kWarp;
  static constexpr int kResident = 1;

  float* product;

  void operator()() const {
    const int group = lane_index() / 4;
    const int place = lane_index() % 4 * 2;
    const auto a = [&](int i) { return a_at(kRowOfA[i] + group, kColumnOfA[i] + place); };
    const auto b = [&](int i) { return b_at(kRowOfB[i] + place, group); };
    const auto word = [](auto element, int i) {
      return narrow_pair<T>(element(2 * i), element(2 * i + 1));
    };
    float sums[4] = {1000, 1000, 1000, 1000};
    multiply_add<T>(sums, {word(a, 0), word(a, 1), word(a, 2), word(a, 3)}, word(b, 0), word(b, 1));
    for (int i = 0; i < 4; ++i)
      at(product, (kRowOfC[i] + group) * 8 + kColumnOfC[i] + place) = sums[i];
  }
};

/// Element (m, r, c) of the four matrices holds the number mrc. Each lane writes what it was given.
template <bool kTransposed>
struct LoadFragments {
  static constexpr int kThreads = kWarp;
  static constexpr int kResident = 1;
  struct Shared {
    alignas(16) uint16_t rows[kWarp][8];
  };

  float* received;

  void operator()() const {
    uint16_t* row = shared_as<Shared>().rows[kWarp - 1 - lane_index()];
    for (int column = 0; column < 8; ++column)
      row[column] = static_cast<uint16_t>(lane_index() / 8 * 100 + lane_index() % 8 * 10 + column);
    uint32_t fragments[4];
    load_matrices<kTransposed>(fragments, row);
    for (int i = 0; i < 8; ++i)
      at(received, lane_index() * 8 + i) =
          static_cast<float>(fragments[i / 2] >> (i % 2 * 16) & 0xffff);
  }
};

using Fragments = Simulated;

TEST_F(Fragments, MmaFollowsTheManual) {
  std::vector<double> expected(16 * 8, 1000);
  for (int i = 0; i < 16 * 8 * 16; ++i)
    expected[i / 16] += a_at(i / 128, i % 16) * b_at(i % 16, i / 16 % 8);
  const Tensor product = on_gpu(counting({16, 8}));
  run(MultiplyFragments<BFloat16>{product.data_as<float>()}, 1);
  EXPECT_EQ(product.to_doubles(), expected);
  gpu.fill(product.data(), 0, product.bytes());
  run(MultiplyFragments<Float16>{product.data_as<float>()}, 1);
  EXPECT_EQ(product.to_doubles(), expected);
}

/// Lanes 8m to 8m + 7 name the rows of matrix m, and four lanes in turn receive a row.
TEST_F(Fragments, LdmatrixFollowsTheManual) {
  const Tensor received = on_gpu(counting({kWarp, 8}));
  const auto lane = [&](int number) { return received.select(0, number).to_doubles(); };
  run(LoadFragments<false>{received.data_as<float>()}, 1);
  EXPECT_THAT(lane(0), ElementsAre(0, 1, 100, 101, 200, 201, 300, 301));
  EXPECT_THAT(lane(6), ElementsAre(14, 15, 114, 115, 214, 215, 314, 315));
  EXPECT_THAT(lane(31), ElementsAre(76, 77, 176, 177, 276, 277, 376, 377));
  run(LoadFragments<true>{received.data_as<float>()}, 1);
  EXPECT_THAT(lane(0), ElementsAre(0, 10, 100, 110, 200, 210, 300, 310));
  EXPECT_THAT(lane(6), ElementsAre(41, 51, 141, 151, 241, 251, 341, 351));
}

class Blas : public Simulated {
 protected:
  /// Column-major with a leading dim of 3, the 2 by 2 corners are [1 4; 2 5] and [7 10; 8 11].
  Tensor a = on_gpu(counting({6}, 1, DType::bf16));
  Tensor b = on_gpu(counting({6}, 7, DType::bf16));
  Tensor c = on_gpu(counting({5}, 1, DType::bf16));

  blas::Gemm gemm(bool transpose_a, bool transpose_b, int leading = 3) const {
    return {{transpose_a, transpose_b, 2, 2, 2, leading, 3, 3}, a.data(), b.data(), c.data()};
  }
};

TEST_F(Blas, IsColumnMajorAndHonoursItsArguments) {
  blas::gemm(gemm(false, false), {DType::bf16, DType::bf16}, 1);
  EXPECT_THAT(c.to_doubles(), ElementsAre(39 + 1, 54 + 2, 3, 54 + 4, 75 + 5));
  blas::gemm(gemm(true, false), {DType::bf16, DType::bf16}, 0);
  EXPECT_THAT(c.to_doubles(), ElementsAre(23, 68, 3, 32, 95));
  blas::gemm(gemm(false, true), {DType::bf16, DType::bf16}, 0);
  EXPECT_THAT(c.to_doubles(), ElementsAre(47, 64, 3, 52, 71));
}

TEST_F(Blas, RefusesWhatTheLibraryWould) {
  EXPECT_THAT(fault_of([&] {
                blas::gemm(gemm(false, false, 1), {DType::bf16, DType::bf16}, 0);
              }),
              HasSubstr("a leading dim of 1"));
  const std::vector<int64_t> addresses{reinterpret_cast<int64_t>(a.data() + 2),
                                       reinterpret_cast<int64_t>(b.data()),
                                       reinterpret_cast<int64_t>(c.data())};
  const auto listed_in = [&](const Tensor& table) {
    const auto* pointers = table.data_as<void* const>();
    return fault_of([&] {
      blas::gemm_batched(gemm(false, false).shape, DType::bf16,
                         {pointers, pointers + 1, pointers + 2}, 1, 0);
    });
  };
  EXPECT_THAT(listed_in(on_gpu(indices(addresses))), HasSubstr("must be aligned to 4"));
  EXPECT_THAT(listed_in(indices(addresses)), HasSubstr("a host pointer"));
}

}  // namespace
}  // namespace jagbench::cuda
