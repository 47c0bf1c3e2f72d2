#include <cstring>

#include "impl/kernels/cpu/attention_forward.h"
#include "impl/kernels/cpu/gather.h"
#include "impl/kernels/cpu/kernels.h"

namespace jagbench::cpu {
namespace {

/// A strategy without a mask reads the pages in place. One with a mask first gathers them into a
/// padded batch, in every call, as a model without a paged kernel must.
template <class A>
class PagedAttentionKernel final : public Kernel {
 public:
  explicit PagedAttentionKernel(const KernelSetup& setup)
      : q_(setup.ragged("q")),
        pages_(setup.ragged("pages")),
        y_(setup.ragged("y")),
        caches_{setup.dense("k_cache"), setup.dense("v_cache")},
        dtype_(setup.problem.dtype()),
        head_size_(caches_[0].shape()[3]),
        row_bytes_(checked_product(caches_[0].shape()[2], head_size_ * size_of(dtype_))),
        kv_lengths_(setup.problem.input("kv_lengths").indices),
        threads_(setup.threads),
        offsets_(setup.allocator, 1, setup.largest_launch.segments + 1),
        gathered_(setup.allocator, setup.masked ? 2 : 0,
                  checked_product(setup.largest_launch.padded_widths, row_bytes_)),
        mask_(setup.allocator, setup.masked ? 1 : 0, setup.largest_launch.padded_widths),
        attention_(setup),
        gathers_(setup.masked) {}

  void launch(const Launch& launch) override {
    const Segments& q = launch.operands[q_];
    int64_t* offsets = offsets_[0];
    int64_t longest = offsets[0] = 0;
    for (int64_t segment = 0; segment < q.count; ++segment) {
      const int64_t length = (*kv_lengths_)[static_cast<size_t>(launch.item(segment))];
      offsets[segment + 1] = offsets[segment] + length;
      longest = std::max(longest, length);
    }
    const PageTable table{launch.operands[pages_], caches_[0].shape()[0], caches_[0].shape()[1]};
    Segments rows[2];
    for (const int i : {0, 1}) {
      rows[i] = {
          .count = q.count, .row_bytes = row_bytes_, .base = caches_[i].data(), .offsets = offsets};
      if (gathers_)
        rows[i] = gather({rows[i], dtype_, head_size_, 0, &table}, longest, gathered_[i]);
    }
    const auto keys_in = [&](const Segments& segments) {
      return Heads{segments, dtype_, head_size_, 0, gathers_ ? nullptr : &table};
    };
    attention_.run({{q, dtype_, head_size_}, keys_in(rows[0]), keys_in(rows[1])},
                   {launch.operands[y_], dtype_, head_size_});
  }

 private:
  Segments gather(const Heads& paged, int64_t longest, std::byte* room) const {
    const Segments padded{.count = paged.segments.count,
                          .row_bytes = row_bytes_,
                          .base = room,
                          .uniform_rows = longest,
                          .mask = mask_[0]};
    const auto bytes = [&](int64_t rows) { return static_cast<size_t>(rows * row_bytes_); };
    Schedule(padded, {.unit_ns = copy_ns(row_bytes_)}, threads_)
        .run([&](int /*part*/, const Piece& piece) {
          const int64_t real = std::clamp<int64_t>(paged.segments.rows(piece.segment) - piece.begin,
                                                   0, piece.size());
          auto* to = padded.data<std::byte>(piece.segment, piece.begin);
          paged.for_each_run(piece.segment, 0, piece.begin, real,
                             [&](const MatrixView& run, int64_t place, int64_t rows) {
                               std::memcpy(to + bytes(place), run.data, bytes(rows));
                             });
          std::memset(to + bytes(real), 0, bytes(piece.size() - real));
          uint8_t* mask = mask_[0] + piece.segment * longest + piece.begin;
          std::fill_n(std::fill_n(mask, real, 1), piece.size() - real, 0);
        });
    return padded;
  }

  size_t q_;
  size_t pages_;
  size_t y_;
  Tensor caches_[2];
  DType dtype_;
  int64_t head_size_;
  int64_t row_bytes_;
  /// As they were validated, whatever has been written to the input since.
  std::shared_ptr<const std::vector<int64_t>> kv_lengths_;
  Threads threads_;
  Scratch<int64_t> offsets_;
  Scratch<std::byte> gathered_;
  Scratch<uint8_t> mask_;
  AttentionForward<A> attention_;
  bool gathers_;
};

}  // namespace

KernelPtr paged_attention(const KernelSetup& setup) {
  return make_for_dtype<PagedAttentionKernel>(setup);
}

OpKernels paged_attention_kernels() { return {{"paged_attention"}, paged_attention}; }

}  // namespace jagbench::cpu
