#include "impl/kernels/cpu/attention_short.h"

#include "impl/kernels/cpu/attention_scores.h"
#include "impl/kernels/cpu/stores.h"

namespace jagbench::cpu {
namespace {

enum : int64_t { kStagedQ, kStagedK, kStagedV, kStagedY, kStagedOperands };

/// Of each operand. More would push the current item out of L2.
constexpr int64_t kMostFetchedBytes = int64_t{48} << 10;

AttendShort routine_for(const KernelSetup& setup, const AttentionShape& shape) {
  const bool fits = setup.problem.dtype() != DType::f64 && shape.head_size <= kShortHeadSize;
  return fits ? short_head_routine() : nullptr;
}

/// One operand's rows of a segment, a head at a time.
class HeadWalk {
 public:
  HeadWalk(const Heads& operand, int64_t segment, const Sheets<float>& sheets, int64_t sheet,
           const uint8_t* mask = nullptr)
      : first_(operand.at(segment, 0)),
        head_bytes_(operand.at(segment, 1).data - first_.data),
        rows_(operand.segments.rows(segment)),
        size_(operand.head_size),
        sheets_(sheets),
        sheet_(sheet),
        mask_(mask),
        in_place_(first_.has_plain_rows<float>() && size_ % kLineElements<float> == 0 &&
                  mask == nullptr) {}

  /// Where the routine finds the head, or is to leave it.
  ShortHead::Rows rows(int64_t head) const {
    if (!in_place_) return {sheets_.row(sheet_), sheets_.step()};
    return {view(head).elements<float>(), first_.row_step};
  }
  ShortHead::Rows read(int64_t head) const {
    if (in_place_) return rows(head);
    // The routine reads whole lines, and a transposed head is given zeros only up to a whole
    // vector.
    if (first_.column_step != 1) sheets_.clear_last_lines(sheet_, 0, rows_, size_);
    sheets_.load(sheet_, view(head), rows_, size_, 0, mask_);
    return rows(head);
  }
  void write(int64_t head) const {
    if (!in_place_) store_block(sheets_.row(sheet_), sheets_.step(), rows_, size_, view(head));
  }
  const std::byte* end() const { return first_.at(rows_).data; }

 private:
  MatrixView view(int64_t head) const {
    return {first_.data + head * head_bytes_, first_.dtype, first_.row_step, first_.column_step};
  }

  MatrixView first_;
  int64_t head_bytes_;
  int64_t rows_;
  int64_t size_;
  const Sheets<float>& sheets_;
  int64_t sheet_;
  const uint8_t* mask_;
  bool in_place_;
};

}  // namespace

AttentionShort::AttentionShort(const KernelSetup& setup, const AttentionShape& shape)
    : shape_(shape),
      fetches_(!stays_in_l2(setup)),
      attend_(routine_for(setup, shape)),
      staged_(setup.allocator, attend_ != nullptr ? kStagedOperands * setup.threads.count : 0,
              std::min(kShortRows, std::max(shape.largest.rows, shape.largest.width)),
              std::max(shape.head_size, shape.value_size)) {}

bool AttentionShort::suits(const AttentionInputs& inputs, const Piece& rows) const {
  const int64_t keys = inputs.k.segments.rows(rows.segment);
  return attend_ != nullptr && rows.whole && rows.size() <= kShortRows && keys > 0 &&
         keys <= kShortRows && inputs.k.table == nullptr;
}

int64_t AttentionShort::run(const AttentionInputs& inputs, const Heads& y, int part,
                            int64_t segment, int64_t first, int64_t end) const {
  const Segments& queries = inputs.q.segments;
  const Segments& keys = inputs.k.segments;
  const int64_t real_keys = keys.real_rows(segment);
  const Sight sight = Sight::of(shape_, inputs, segment);
  float first_seen[4 * kShortRows] = {};
  float end_seen[4 * kShortRows] = {};
  ShortHead head{queries.rows(segment),
                 keys.rows(segment),
                 shape_.head_size,
                 shape_.value_size,
                 static_cast<float>(shape_.scale),
                 first_seen,
                 end_seen,
                 {},
                 {},
                 {},
                 {}};
  for (int64_t row = 0; row < head.queries; ++row) {
    const KeySpan seen =
        queries.blocks != nullptr
            ? keys_in_bin(shape_, queries, segment, row)
            : KeySpan{sight.first_key(row), std::min(sight.end_key(row), real_keys)};
    std::fill_n(first_seen + 4 * row, 4, static_cast<float>(seen.first));
    std::fill_n(end_seen + 4 * row, 4, static_cast<float>(seen.end));
  }
  const int64_t sheet = part * kStagedOperands;
  const HeadWalk q(inputs.q, segment, staged_, sheet + kStagedQ);
  const HeadWalk k(inputs.k, segment, staged_, sheet + kStagedK);
  // Padding must become zeros, since a weight of 0 times a NaN would still spoil the sum.
  const HeadWalk v(inputs.v, segment, staged_, sheet + kStagedV,
                   real_keys < head.keys ? keys.mask_of(segment) : nullptr);
  const HeadWalk out(y, segment, staged_, sheet + kStagedY);
  NextItem next{{q.end(), k.end(), v.end(), out.end()},
                fetches_ ? std::min(head.queries * queries.row_bytes, kMostFetchedBytes) : 0};
  for (int64_t group = first; group < end; ++group) {
    head.k = k.read(group);
    head.v = v.read(group);
    if (keys.blocks != nullptr &&
        !score_routines().single.all_finite(head.v.first, head.v.step, head.keys, head.value_size))
      return group;
    for (int64_t i = group * shape_.heads_a_group; i < (group + 1) * shape_.heads_a_group; ++i) {
      head.q = q.read(i);
      head.y = out.rows(i);
      attend_(head, next);
      out.write(i);
    }
  }
  return end;
}

}  // namespace jagbench::cpu
