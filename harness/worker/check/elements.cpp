#include "harness/worker/check/elements.h"

#include <cstring>
#include <functional>
#include <string_view>

namespace jagbench {

Tensor ElementPlace::in(const Value& value) const {
  Tensor element = value.tensor(item);
  for (int64_t rest = index; element.rank() > 0;) {
    const int last = element.rank() - 1;
    const int64_t size = element.shape()[last];
    element = element.select(last, rest % size);
    rest /= size;
  }
  return element;
}

std::vector<ElementPlace> random_places(const Value& value, size_t count, Random& random) {
  std::vector<int64_t> starts{0};
  for (int64_t item = 0; item < value.tensor_count(); ++item)
    starts.push_back(starts.back() + value.tensor(item).elements());
  std::vector<ElementPlace> places(starts.back() > 0 ? count : 0);
  for (ElementPlace& place : places) {
    const int64_t index = random.below(starts.back());
    const auto start = std::ranges::upper_bound(starts, index) - 1;
    place = {start - starts.begin(), index - *start};
  }
  return places;
}

uint64_t bits_of(const Tensor& element) {
  uint64_t bits = 0;
  std::memcpy(&bits, element.data(), static_cast<size_t>(size_of(element.dtype())));
  return bits;
}

uint64_t digest_of(const Values& values) {
  uint64_t digest = 0;
  const auto add = [&](uint64_t part) { digest = Random(digest ^ part, "").next(); };
  for (const Value& value : values) {
    for (int64_t item = 0; item < value.tensor_count(); ++item) {
      const Tensor tensor = contiguous(value.tensor(item), default_allocator());
      add(static_cast<uint64_t>(tensor.dtype()));
      for (const int64_t size : tensor.shape()) add(static_cast<uint64_t>(size));
      add(std::hash<std::string_view>()(
          {tensor.data_as<const char>(), static_cast<size_t>(tensor.bytes())}));
    }
  }
  return digest;
}

}  // namespace jagbench
