#include "impl/core/overlap.h"

#include "impl/core/error.h"
#include "impl/core/strided_runs.h"

namespace jagbench {
namespace {

struct Stretch {
  uintptr_t begin;
  uintptr_t end;
  size_t owner;
};

Stretch stretch_of(const Tensor& tensor, int64_t first, int64_t count, size_t owner) {
  const int64_t size = size_of(tensor.dtype());
  const uintptr_t begin =
      reinterpret_cast<uintptr_t>(tensor.data()) + static_cast<uintptr_t>(first * size);
  return {begin, begin + static_cast<uintptr_t>(count * size), owner};
}

Stretch span_of(const Tensor& tensor, size_t owner = 0) {
  if (tensor.elements() == 0 || tensor.device() == Device::meta) return {0, 0, owner};
  int64_t count = 1;
  for (int dim = 0; dim < tensor.rank(); ++dim)
    count += (tensor.shape()[dim] - 1) * tensor.strides()[dim];
  return stretch_of(tensor, 0, count, owner);
}

/// Each dim steps over all that the dims inside it cover, which rules out any repeat.
bool nests_cleanly(const Tensor& tensor) {
  int64_t covered = 1;
  for (const int64_t index : dims_by_stride(tensor.strides())) {
    const auto dim = static_cast<int>(index);
    if (tensor.shape()[dim] > 1 && tensor.strides()[dim] < covered) return false;
    covered += std::max<int64_t>(tensor.shape()[dim] - 1, 0) * tensor.strides()[dim];
  }
  return true;
}

[[noreturn]] void refuse_overlap(size_t first, size_t second, size_t count) {
  if (count == 1) refuse("cannot write in place: elements of the tensor share memory");
  if (first == second) refuse("cannot write in place: elements of member {} share memory", first);
  refuse("cannot write in place: members {} and {} share memory", std::min(first, second),
         std::max(first, second));
}

/// The first of two neighbours that meet, after sorting.
std::vector<Stretch>::iterator first_meeting(std::vector<Stretch>& stretches) {
  std::ranges::sort(stretches, {}, &Stretch::begin);
  return std::ranges::adjacent_find(
      stretches, [](const Stretch& a, const Stretch& b) { return b.begin < a.end; });
}

void require_distinct_runs(std::span<const Tensor> tensors, const std::vector<Stretch>& spans) {
  std::vector<Stretch> runs;
  for (const Stretch& span : spans) {
    const Tensor& tensor = tensors[span.owner];
    for_each_run(tensor.shape(), tensor.strides(), tensor.strides(), [&](const Run& run) {
      const int64_t together = run.first_step == 1 ? run.count : 1;
      for (int64_t i = 0; i < run.count; i += together) {
        runs.push_back(
            stretch_of(tensor, run.first_start + i * run.first_step, together, span.owner));
      }
    });
  }
  const auto meeting = first_meeting(runs);
  if (meeting != runs.end()) refuse_overlap(meeting[0].owner, meeting[1].owner, tensors.size());
}

}  // namespace

bool may_share_memory(const Tensor& first, const Tensor& second) {
  if (&first.storage() != &second.storage()) return false;
  const Stretch a = span_of(first);
  const Stretch b = span_of(second);
  return a.begin < b.end && b.begin < a.end;
}

void require_no_overlap(std::span<const Tensor> tensors) {
  if (tensors.size() == 1 && tensors[0].is_contiguous()) return;
  std::vector<Stretch> spans;
  bool nested = true;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Stretch span = span_of(tensors[i], i);
    if (span.begin == span.end) continue;
    // More elements than room for them, as with a stride of 0.
    if (static_cast<uintptr_t>(tensors[i].bytes()) > span.end - span.begin)
      refuse_overlap(i, i, tensors.size());
    nested = nested && nests_cleanly(tensors[i]);
    spans.push_back(span);
  }
  if (!nested || first_meeting(spans) != spans.end()) require_distinct_runs(tensors, spans);
}

}  // namespace jagbench
