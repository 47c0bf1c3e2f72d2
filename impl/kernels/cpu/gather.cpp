#include "impl/kernels/cpu/gather.h"

#include <cstring>

#include "impl/kernels/cpu/schedule.h"

namespace jagbench::cpu {

void gather_items(const Ragged& batch, const Launch& target, int padding_byte,
                  const Threads& threads) {
  const Segments& to = target.operands[0];
  const Ragged list = batch.unbind();
  const Cost cost{.unit_ns = 0.03, .units_per_row = to.row_bytes, .segment_ns = 15};
  Schedule(to, cost, threads).run([&](int /*part*/, const Piece& piece) {
    const Tensor& item = list.members()[static_cast<size_t>(target.item(piece.segment))];
    auto* bytes = to.data<std::byte>(piece.segment);
    const int64_t real_end = std::clamp(item.shape()[0] * to.row_bytes, piece.begin, piece.end);
    if (real_end > piece.begin) {
      std::memcpy(bytes + piece.begin, item.data() + piece.begin,
                  static_cast<size_t>(real_end - piece.begin));
    }
    std::memset(bytes + real_end, padding_byte, static_cast<size_t>(piece.end - real_end));
  });
}

}  // namespace jagbench::cpu
