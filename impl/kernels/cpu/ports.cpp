#include "impl/kernels/cpu/ports.h"

#include "impl/kernels/cpu/strided_rows.h"

namespace jagbench::cpu {
namespace {

/// Small enough that a chunk of each operand stays in L1.
constexpr int64_t kChunkBytes = 8192;
/// A chunk of a transposed batch takes this many elements from each column: whole cache lines.
constexpr int64_t kFewestStridedRows = 32;

}  // namespace

template <class A>
Ports<A>::Ports(const KernelSetup& setup, const std::vector<const char*>& names, Needs needs,
                int64_t chunk_rows)
    : needs_(needs), threads_(setup.threads) {
  const int64_t row_bytes =
      std::max<int64_t>(setup.operand(names[0]).shape.product(), 1) * int64_t{sizeof(A)};
  const int64_t fewest =
      setup.strided ? std::min(kFewestStridedRows, 1 + (int64_t{1} << 20) / row_bytes) : 1;
  chunk_rows_ = chunk_rows > 0 ? chunk_rows : std::max(kChunkBytes / row_bytes, fewest);
  for (const char* name : names) {
    const Operand& operand = setup.operand(name);
    const int64_t width = operand.shape.product();
    const bool converts = operand.dtype != kDTypeOf<A>;
    const int64_t chunk = checked_product(chunk_rows_, width);
    ports_.push_back({setup.ragged(name),
                      operand.dtype,
                      width,
                      {setup.allocator, converts || setup.strided ? threads_.count : 0, chunk},
                      {setup.allocator, converts && setup.strided ? threads_.count : 0,
                       chunk * size_of(operand.dtype)}});
  }
}

template <class A>
bool Ports<A>::all_lie_alike() const {
  const Segments& first = segments();
  for (const Port& port : ports_) {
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
void Ports<A>::bind(const Launch& launch) {
  bool merge = needs_ != Needs::items;
  for (Port& port : ports_) {
    port.segments = launch.operands[port.operand];
    merge = merge && !port.segments.has_gaps();
  }
  for (Port& port : ports_) {
    if (merge) port.segments.merge();
  }
  const bool flat = needs_ == Needs::elements && all_lie_alike();
  bool staged = false;
  for (Port& port : ports_) {
    if (flat) port.segments.views = nullptr;
    port.unit_width = flat ? 1 : port.width;
    port.in_place = port.segments.views == nullptr && port.dtype == kDTypeOf<A>;
    staged = staged || !port.in_place;
  }
  units_per_row_ = flat ? ports_[0].width : 1;
  chunk_units_ = staged ? chunk_rows_ * units_per_row_ : INT64_MAX;
}

template <class A>
void Ports<A>::stage_in(const Port& port, int part, const Piece& chunk, A* to) {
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
void Ports<A>::stage_out(const Port& port, int part, const Piece& chunk, const A* from) {
  const Segments& to = port.segments;
  const int64_t count = chunk.size() * port.unit_width;
  if (to.views == nullptr) {
    return narrow(
        from, count, port.dtype,
        to.data<std::byte>(chunk.segment) + chunk.begin * port.unit_width * size_of(port.dtype));
  }
  const bool converts = port.dtype != kDTypeOf<A>;
  if (converts) narrow(from, count, port.dtype, port.raw[part]);
  write_rows(converts ? port.raw[part] : reinterpret_cast<const std::byte*>(from),
             to.view(chunk.segment), to.first_row(chunk.segment) + chunk.begin, chunk.size());
}

template class Ports<float>;
template class Ports<double>;

}  // namespace jagbench::cpu
