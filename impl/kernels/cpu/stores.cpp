#include "impl/kernels/cpu/stores.h"

#include "impl/kernels/cpu/cache.h"
#include "impl/kernels/cpu/lookahead.h"
#include "impl/kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/stores.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// `from` is null for zeros.
void write_lines(const std::byte* from, int64_t bytes, std::byte* to, Stores stores) {
  const Tag<uint8_t> tag;
  const auto* in = reinterpret_cast<const uint8_t*>(from);
  auto* out = reinterpret_cast<uint8_t*>(to);
  const auto each = [=](const auto& vector_at) HWY_ATTR {
    if (stores == Stores::streaming) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < bytes; i += kLanes<uint8_t>) hn::Stream(vector_at(i), tag, out + i);
      return;
    }
    for (int64_t i = 0; i < bytes; i += kLanes<uint8_t>) {
      fetch_ahead(kLanes<uint8_t>, (in != nullptr ? in : out) + i, out + i);
      store(vector_at(i), out + i);
    }
  };
  if (from == nullptr) return each([=](int64_t /*i*/) HWY_ATTR { return hn::Zero(tag); });
  each([=](int64_t i) HWY_ATTR { return load(in + i); });
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {
namespace {

HWY_EXPORT(write_lines);

/// The rest is for whatever else the machine is doing.
constexpr double kUsableShareOfCache = 0.75;
constexpr int64_t kFewestStreamedBytes = 4 * kLineBytes;

/// How a CPU deals with memory. Only those that have been measured are told apart.
enum class MemorySystem : uint8_t {
  /// Ice Lake and Zen 5. Streaming stores pay, by up to a third of a copy's time.
  needs_prefetches,
  /// Zen 3. The same, but reads alone are half as fast again without prefetches.
  needs_prefetches_beside_stores,
  /// Other Zens. Streaming stores are the only way to the limit, and prefetches halve reads' rate.
  hurt_by_prefetches,
  /// On Skylake, streaming stores halve the rate of a kernel that computes between them.
  other,
};

MemorySystem memory_system() {
#ifdef __x86_64__
  // Zen 3. Zen 4 is of the same family, and has AVX-512.
  if (__builtin_cpu_is("amdfam19h") && !__builtin_cpu_supports("avx512f"))
    return MemorySystem::needs_prefetches_beside_stores;
  // GCC 12 has no name for Zen 5, which is AMD's first with this extension.
  if (__builtin_cpu_is("amd") && !__builtin_cpu_supports("avx512vp2intersect"))
    return MemorySystem::hurt_by_prefetches;
  if (__builtin_cpu_is("amd") || __builtin_cpu_is("icelake-server"))
    return MemorySystem::needs_prefetches;
#endif
  return MemorySystem::other;
}

void write_bytes(const std::byte* from, int64_t bytes, std::byte* to, Stores stores) {
  const auto write_cached = [&](int64_t first, int64_t end) {
    if (first == end) return;
    const auto count = static_cast<size_t>(end - first);
    from != nullptr ? std::memcpy(to + first, from + first, count)
                    : std::memset(to + first, 0, count);
  };
  if (stores == Stores::cached || bytes < kFewestStreamedBytes) return write_cached(0, bytes);
  const auto [first, end] = whole_lines(to, bytes);
  write_cached(0, first);
  HWY_DYNAMIC_DISPATCH(write_lines)
  (from != nullptr ? from + first : nullptr, end - first, to + first, stores);
  write_cached(end, bytes);
}

/// Padding included.
double operand_bytes(const KernelSetup& setup) {
  const Problem& problem = setup.problem;
  const double padding =
      std::max(1.0, static_cast<double>(setup.largest_launch.rows) /
                        static_cast<double>(std::max<int64_t>(problem.lengths.total(), 1)));
  auto bytes = static_cast<double>(-problem.unread_bytes);
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands)
      bytes += static_cast<double>(operand.bytes()) * (operand.is_ragged() ? padding : 1);
  }
  return bytes;
}

}  // namespace

bool stays_in_l2(const KernelSetup& setup) {
  constexpr double kUsualL2Bytes = 1 << 20;
  // A check names a cache, to cover the paths of large operands with small ones.
  return !setup.threads.cache_bytes && operand_bytes(setup) <= kUsualL2Bytes * setup.threads.count;
}

Stores stores_for(const KernelSetup& setup) {
  const double bytes = operand_bytes(setup);
  const int64_t cache = setup.threads.cache_bytes.value_or(cache_bytes_for(setup.threads.count));
  if (bytes <= kUsableShareOfCache * static_cast<double>(cache)) return Stores::cached;
  // A check covers the streaming path on every CPU.
  return setup.threads.cache_bytes || memory_system() != MemorySystem::other ? Stores::streaming
                                                                             : Stores::prefetched;
}

bool reads_in_order(const KernelSetup& setup) {
  return stores_for(setup) == Stores::streaming &&
         (setup.threads.cache_bytes || memory_system() == MemorySystem::hurt_by_prefetches);
}

bool reads_best_unaided(const KernelSetup& setup) {
  return reads_in_order(setup) || (stores_for(setup) == Stores::streaming &&
                                   memory_system() == MemorySystem::needs_prefetches_beside_stores);
}

void copy_bytes(const std::byte* from, int64_t bytes, std::byte* to, Stores stores) {
  write_bytes(from, bytes, to, stores);
}

void zero_bytes(int64_t bytes, std::byte* to, Stores stores) {
  write_bytes(nullptr, bytes, to, stores);
}

}  // namespace jagbench::cpu
#endif
