// A strategy without a mask reads the pages in place. One with a mask first gathers them into a
// padded batch, in every call, as a model without a paged kernel must.
#include <algorithm>
#include <numeric>
#include <vector>

#include "impl/kernels/cuda/attention_forward.cuh"
#include "impl/kernels/cuda/attention_split.h"

namespace jagbench::cuda {
namespace {

/// Rows are moved as 16-bit units, whatever their dtype.
using CacheUnit = uint16_t;

/// Some lanes of a warp take each padded row, of both caches. Operand 0 is the pages.
struct GatherPages {
  static constexpr int kThreads = 256;
  static constexpr int kResident = 4;
  static constexpr int kPack = kPackOf<CacheUnit>;
  static constexpr int kUnroll = 2;

  /// Its offsets are those of the whole batch.
  Paging paging;
  const CacheUnit* caches[2];
  CacheUnit* gathered[2];
  uint8_t* mask;
  int64_t width;
  int rows;
  int lane_bits;
  unsigned blocks_in_segment;

  JAGBENCH_DEVICE void operator()(const Batch<1>& batch) const {
    const int64_t segment = blockIdx.x / blocks_in_segment;
    const int row = static_cast<int>(blockIdx.x % blocks_in_segment) * (kThreads >> lane_bits) +
                    (thread_index() >> lane_bits);
    if (row >= rows) return;
    const int64_t* offsets = paging.offsets + batch.item(segment);
    const bool real = row < at(offsets, 1) - at(offsets);
    const int64_t slot = real ? slot_of(paging, batch[0].data<const int64_t>(segment), row) : 0;
    const int64_t place = segment * rows + row;
    const int lane = thread_index() & ((1 << lane_bits) - 1);
    if (lane == 0) at(mask, place) = real ? 1 : 0;
    const int step = kPack << lane_bits;
    for (int64_t first = lane * kPack; first < width; first += kUnroll * step) {
      const auto column = [&](int i) { return first + i / 2 * step; };
      const auto count = [&](int i) { return count_before<kPack>(column(i), width); };
      Pack<CacheUnit> packs[2 * kUnroll];
      each<2 * kUnroll>([&](int i) {
        packs[i] = load(caches[i % 2] + slot * width + column(i), real ? count(i) : 0);
      });
      each<2 * kUnroll>(
          [&](int i) { store(packs[i], gathered[i % 2] + place * width + column(i), count(i)); });
    }
  }
};

class PagedAttention {
 public:
  explicit PagedAttention(const KernelSetup& setup)
      : dtype_(setup.problem.dtype()),
        heads_(setup.problem),
        splitter_(setup, heads_),
        operands_(setup, "q", "pages", "y"),
        caches_{setup.dense("k_cache"), setup.dense("v_cache")},
        row_bytes_(int64_t{heads_.groups} * heads_.size * size_of(dtype_)),
        offsets_(offsets_of_keys(setup.problem)),
        gpu_offsets_(table_of(offsets_, setup.allocator)),
        gathers_(setup.masked) {
    if (!gathers_) return;
    const int64_t rows = setup.largest_launch.padded_widths;
    for (Tensor& room : gathered_) room = workspace(setup, {rows, row_bytes_}, DType::u8);
    mask_ = workspace(setup, {rows}, DType::u8);
  }

  void operator()(const Launch& launch) const {
    const auto [q, pages, y] = operands_(launch);
    if (gathers_) {
      const auto [k, v] = gather(launch, pages);
      return attend(dtype_, heads_, {q, k, v, y}, {.split = splitter_(q, k)});
    }
    const auto cache = [&](int i) {
      return Segments{.count = q.count, .row_bytes = row_bytes_, .base = caches_[i].data()};
    };
    const Segments keys{.count = q.count, .offsets = offsets_.data() + launch.first_item};
    attend(dtype_, heads_, {q, cache(0), cache(1), y},
           {pages, paging_from(launch.first_item), splitter_(q, keys)});
  }

 private:
  /// As they were validated, whatever has been written to the input since.
  static std::vector<int64_t> offsets_of_keys(const Problem& problem) {
    const std::vector<int64_t>& lengths = *problem.input("kv_lengths").indices;
    std::vector<int64_t> offsets(lengths.size() + 1);
    std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
    return offsets;
  }

  Paging paging_from(int64_t item) const {
    return {reinterpret_cast<const int64_t*>(gpu_offsets_.data()) + item, caches_[0].shape()[0],
            caches_[0].shape()[1]};
  }

  std::array<Segments, 2> gather(const Launch& launch, const Segments& pages) const {
    const Segments all{.count = std::ssize(offsets_) - 1, .offsets = offsets_.data()};
    int64_t longest = 0;
    for (int64_t segment = 0; segment < pages.count; ++segment)
      longest = std::max(longest, all.rows(launch.item(segment)));
    const int64_t width = row_bytes_ / int64_t{sizeof(CacheUnit)};
    int lane_bits = 0;
    while ((1 << lane_bits) < kWarp && (GatherPages::kPack << lane_bits) < width) ++lane_bits;
    const int64_t blocks = ceil_div(longest, GatherPages::kThreads >> lane_bits);
    const auto units = [](const Tensor& tensor) {
      return reinterpret_cast<CacheUnit*>(tensor.data());
    };
    run(GatherPages{paging_from(0),
                    {units(caches_[0]), units(caches_[1])},
                    {units(gathered_[0]), units(gathered_[1])},
                    mask_.data_as<uint8_t>(),
                    width,
                    static_cast<int>(longest),
                    lane_bits,
                    static_cast<unsigned>(blocks)},
        blocks * pages.count, launch, std::array{pages});
    const auto padded = [&](const Tensor& room) {
      return Segments{.count = pages.count,
                      .row_bytes = row_bytes_,
                      .base = room.data(),
                      .uniform_rows = longest,
                      .mask = mask_.data_as<const uint8_t>()};
    };
    return {padded(gathered_[0]), padded(gathered_[1])};
  }

  DType dtype_;
  Heads heads_;
  KeySplitter splitter_;
  Operands<3> operands_;
  Tensor caches_[2];
  int64_t row_bytes_;
  std::vector<int64_t> offsets_;
  Tensor gpu_offsets_;
  bool gathers_;
  Tensor gathered_[2];
  Tensor mask_;
};

}  // namespace

KernelPtr paged_attention(const KernelSetup& setup) { return launching(PagedAttention(setup)); }

OpKernels paged_attention_kernels() { return {{"paged_attention"}, paged_attention}; }

}  // namespace jagbench::cuda
