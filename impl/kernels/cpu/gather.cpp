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

void gather_planes(const Ragged& batch, const Segments& target, const Sources& sources,
                   int padding_byte, const Threads& threads) {
  if (target.pitch == 0) return;
  const Ragged list = batch.unbind();
  const int64_t line_bytes = target.pitch * target.row_bytes;
  const Segments lines{.count = target.count, .uniform_rows = target.uniform_rows / target.pitch};
  Schedule(lines, {.unit_ns = copy_ns(line_bytes)}, threads)
      .run([&](int /*part*/, const Piece& piece) {
        const int64_t index = sources.launch.item(piece.segment) - sources.first_item;
        const Tensor& item = list.members()[static_cast<size_t>(index)];
        const bool contiguous = item.is_contiguous();
        for (int64_t line = piece.begin; line < piece.end; ++line) {
          auto* to = target.data<std::byte>(piece.segment, line * target.pitch);
          const int64_t real = line < item.shape()[0] ? item.shape()[1] * target.row_bytes : 0;
          if (real > 0 && contiguous) {
            std::memcpy(to, item.data() + line * real, static_cast<size_t>(real));
          } else if (real > 0) {
            read_rows(item, line, 1, to);
          }
          std::memset(to + real, padding_byte, static_cast<size_t>(line_bytes - real));
        }
      });
}

void copy_items(const Ragged& from, const Ragged& to, const Threads& threads) {
  std::vector<int64_t> offsets{0};
  int64_t bytes = 0;
  for (int64_t i = 0; i < from.size(); ++i) {
    const Tensor item = from.item(i);
    const bool moves = item.data() != to.item(i).data();
    offsets.push_back(offsets.back() + (moves ? item.shape()[0] : 0));
    bytes += moves ? item.bytes() : 0;
  }
  if (bytes == 0) return;
  const Segments rows{.count = from.size(), .offsets = offsets.data()};
  Schedule(rows, {.unit_ns = copy_ns(bytes / offsets.back()), .segment_ns = 100}, threads)
      .run([&](int /*part*/, const Piece& piece) {
        copy(from.item(piece.segment).narrow(0, piece.begin, piece.size()),
             to.item(piece.segment).narrow(0, piece.begin, piece.size()));
      });
}

}  // namespace jagbench::cpu
