#include "impl/kernels/cpu/gather.h"

#include <cstring>

#include "impl/kernels/cpu/schedule.h"
#include "impl/kernels/cpu/strided_rows.h"

namespace jagbench::cpu {

void gather_items(const Ragged& batch, const Segments& target, const Sources& sources,
                  int padding_byte, const Threads& threads) {
  const Ragged list = batch.unbind();
  const int64_t row_bytes = target.row_bytes;
  Schedule(target, {.unit_ns = copy_ns(row_bytes), .segment_ns = 15}, threads)
      .run([&](int /*part*/, const Piece& piece) {
        const int64_t index = sources.launch.item(piece.segment) - sources.first_item;
        const Tensor& item = list.members()[static_cast<size_t>(index)];
        const int64_t real = std::clamp<int64_t>(item.shape()[0] - piece.begin, 0, piece.size());
        auto* to = target.data<std::byte>(piece.segment, piece.begin);
        if (real > 0 && item.is_contiguous()) {
          std::memcpy(to, item.data() + piece.begin * row_bytes,
                      static_cast<size_t>(real * row_bytes));
        } else if (real > 0) {
          read_rows(item, piece.begin, real, to);
        }
        std::memset(to + real * row_bytes, padding_byte,
                    static_cast<size_t>((piece.size() - real) * row_bytes));
      });
}

}  // namespace jagbench::cpu
