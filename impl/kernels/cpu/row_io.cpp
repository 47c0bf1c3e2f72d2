#include "impl/kernels/cpu/row_io.h"

#include "impl/core/named.h"
#include "impl/kernels/cpu/strided_rows.h"

namespace jagbench::cpu {
namespace {

/// Small enough that a chunk of each operand stays in L1.
constexpr int64_t kChunkBytes = 8192;
/// Between chunks this small, the reads that are under way keep memory busy while one is written.
constexpr int64_t kStreamedChunkBytes = 2048;
/// Kernels overlap the chains of several rows.
constexpr int64_t kFewestStreamedRows = 4;
/// A chunk of a transposed batch takes this many elements from each column: whole cache lines.
constexpr int64_t kFewestStridedRows = 32;
/// Kernels prefetch past a chunk, and must not take lines from the next thread's buffer.
constexpr int64_t kGapBytes = 4096;

}  // namespace

template <class A>
RowIO<A>::RowIO(const KernelSetup& setup, const std::vector<const char*>& names, Needs needs,
                int64_t chunk_rows, bool never_streams)
    : needs_(needs),
      threads_(setup.threads),
      ordered_reads_(reads_in_order(setup)),
      folds_streams_(reads_best_unaided(setup)) {
  const Problem& problem = setup.problem;
  const auto is_only_written = [&](const char* name) {
    return find_named(problem.outputs, name) != nullptr && !problem.has_input(name);
  };
  const bool streams = chunk_rows == 0 && !never_streams && !setup.strided &&
                       std::ranges::any_of(names, is_only_written) &&
                       stores_for(setup) == Stores::streaming;
  const int64_t row_bytes =
      std::max<int64_t>(setup.operand(names[0]).shape.product(), 1) * int64_t{sizeof(A)};
  const int64_t wanted = setup.strided ? kFewestStridedRows : streams ? kFewestStreamedRows : 1;
  const int64_t fewest = std::min(wanted, 1 + (int64_t{1} << 20) / row_bytes);
  chunk_bytes_ = streams ? kStreamedChunkBytes : kChunkBytes;
  chunk_rows_ = chunk_rows > 0 ? chunk_rows : std::max(ceil_div(chunk_bytes_, row_bytes), fewest);
  for (const char* name : names) {
    const Operand& operand = setup.operand(name);
    const int64_t width = operand.shape.product();
    const bool converts = operand.dtype != kDTypeOf<A>;
    const bool streamed = streams && is_only_written(name);
    const bool copied = setup.strided || streamed;
    const int64_t chunk = checked_product(chunk_rows_, width);
    io_.push_back({setup.ragged(name),
                   operand.dtype,
                   width,
                   streamed ? Stores::streaming : Stores::cached,
                   {setup.allocator, converts || copied ? threads_.count : 0,
                    chunk + kGapBytes / int64_t{sizeof(A)}},
                   {setup.allocator, converts && copied ? threads_.count : 0,
                    chunk * size_of(operand.dtype) + kGapBytes}});
  }
}

template <class A>
bool RowIO<A>::all_lie_alike() const {
  const Segments& first = segments();
  for (const Port& port : io_) {
    const Segments& own = port.segments;
    if ((own.views == nullptr) != (first.views == nullptr)) return false;
    if (own.views == nullptr) continue;
    // One view for all must be one segment, since a stretch of its memory is not a stretch of rows.
    if (own.starts == nullptr && (own.count != 1 || own.has_gaps())) return false;
    for (int64_t segment = 0; segment < own.count; ++segment) {
      const Tensor& view = own.view(segment);
      if (!view.is_dense() ||
          !same_strides(view.shape(), view.strides(), first.view(segment).strides()))
        return false;
    }
  }
  return true;
}

template <class A>
void RowIO<A>::bind(const Launch& launch) {
  bool merge = needs_ != Needs::items;
  for (Port& port : io_) {
    port.segments = launch.operands[port.operand];
    merge = merge && !port.segments.has_gaps();
  }
  for (Port& port : io_) {
    if (merge) port.segments.merge();
  }
  const bool flat = needs_ == Needs::elements && all_lie_alike();
  bool staged = false;
  for (Port& port : io_) {
    if (flat) port.segments.views = nullptr;
    port.unit_width = flat ? 1 : port.width;
    port.in_place = port.segments.views == nullptr && port.dtype == kDTypeOf<A> &&
                    port.stores == Stores::cached;
    staged = staged || !port.in_place;
  }
  units_per_row_ = flat ? io_[0].width : 1;
  chunk_units_ = !staged ? INT64_MAX : flat ? chunk_bytes_ / int64_t{sizeof(A)} : chunk_rows_;
}

template <class A>
void RowIO<A>::stage_in(const Port& port, int part, const Piece& chunk, A* to) {
  const Segments& from = port.segments;
  const int64_t count = chunk.size() * port.unit_width;
  if (from.views == nullptr) {
    return widen(
        port.dtype,
        from.data<std::byte>(chunk.segment) + chunk.begin * port.unit_width * size_of(port.dtype),
        count, to);
  }
  const bool converts = port.dtype != kDTypeOf<A>;
  read_rows(from, chunk.segment, chunk.begin, chunk.size(),
            converts ? port.raw[part] : reinterpret_cast<std::byte*>(to));
  if (converts) widen(port.dtype, port.raw[part], count, to);
}

template <class A>
void RowIO<A>::stage_out(const Port& port, int part, const Piece& chunk, const A* from) const {
  const Segments& to = port.segments;
  const int64_t count = chunk.size() * port.unit_width;
  const int64_t size = size_of(port.dtype);
  const auto contiguous = [&] {
    return to.data<std::byte>(chunk.segment) + chunk.begin * port.unit_width * size;
  };
  if (to.views == nullptr && port.stores == Stores::cached)
    return narrow(from, count, port.dtype, contiguous());
  const bool converts = port.dtype != kDTypeOf<A>;
  if constexpr (std::is_same_v<A, float>) {
    if (to.views == nullptr && converts)
      return narrow_streaming(from, count, port.dtype, contiguous(), !ordered_reads_);
  }
  if (converts) narrow(from, count, port.dtype, port.raw[part]);
  const auto* bytes = converts ? port.raw[part] : reinterpret_cast<const std::byte*>(from);
  if (to.views == nullptr) return copy_bytes(bytes, count * size, contiguous(), port.stores);
  write_rows(bytes, to.view(chunk.segment), to.first_row(chunk.segment) + chunk.begin,
             chunk.size());
}

template class RowIO<float>;
template class RowIO<double>;

}  // namespace jagbench::cpu
