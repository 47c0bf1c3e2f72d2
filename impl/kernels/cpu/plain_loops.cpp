#include "impl/kernels/cpu/plain_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/plain_loops.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// Makes the compiler compute `value`.
template <class V>
HWY_INLINE void keep(V value) {
  const volatile auto kept = sum_of_lanes(value);
  static_cast<void>(kept);
}

template <int64_t kStepBytes>
void walk_in_steps(const Streams& given, std::byte* first, int64_t apart, int64_t bytes) {
  const Streams streams = given;
  constexpr int64_t kStep = kStepBytes / int64_t{sizeof(float)};
  constexpr int64_t kChains = 4;
  const Vec<float> one = splat<float>(1);
  Vec<float> seen[kChains] = {one, one, one, one};
  const auto first_zero =
      static_cast<int64_t>(static_cast<double>(bytes) * (1 - streams.zero_share));
  for (int64_t at = 0; at < bytes; at += kStepBytes) {
    const Vec<float> kept =
        hn::BitCast(Tag<float>{}, hn::Set(Tag<int32_t>{}, at < first_zero ? -1 : 0));
    std::byte* next = first + at;
    const int fetched = streams.count() - (streams.streaming_stores ? streams.written : 0);
    for (int array = 0; streams.fetch_distance > 0 && array < fetched; ++array)
      Lookahead(next + array * apart, streams.fetch_distance).advance(kStepBytes);
    const auto each_vector_of = [&](int arrays, const auto& visit) HWY_ATTR {
      for (; arrays > 0; --arrays, next += apart) {
        unrolled<kStep / kLanes<float>>([&](auto v) HWY_ATTR {
          visit(reinterpret_cast<float*>(next) + v * kLanes<float>, seen[v % kChains]);
        });
      }
    };
    each_vector_of(streams.read,
                   [](float* from, Vec<float>& bits) HWY_ATTR { bits = hn::Or(bits, load(from)); });
    each_vector_of(streams.updated, [&](float* both, Vec<float>& /*bits*/)
                                        HWY_ATTR { store(hn::Add(load(both), one), both); });
    if (streams.streaming_stores) {
      each_vector_of(streams.written, [&](float* to, Vec<float>& bits) HWY_ATTR {
        hn::Stream(hn::And(bits, kept), Tag<float>{}, to);
      });
    } else {
      each_vector_of(streams.written,
                     [&](float* to, Vec<float>& bits) HWY_ATTR { store(hn::And(bits, kept), to); });
    }
  }
  keep(hn::Or(hn::Or(seen[0], seen[1]), hn::Or(seen[2], seen[3])));
}

void walk(const Streams& streams, std::byte* first, int64_t apart, int64_t bytes) {
  streams.line_by_line ? walk_in_steps<kLineBytes>(streams, first, apart, bytes)
                       : walk_in_steps<Streams::kStepBytes>(streams, first, apart, bytes);
}

template <class T, bool kPairs = false>
double multiply() {
  constexpr int kChains = kVectorRegisters * 3 / 4;
  constexpr int64_t kSteps = 400'000 / kChains;
  // Unknown to the compiler, and such that every chain stays a normal number.
  const volatile double unknown = 0.7;
  const Vec<T> factor = splat<T>(unknown);
  Vec<T> chains[kChains];
  unrolled<kChains>([&](auto i) HWY_ATTR { chains[i] = splat<T>(unknown); });
  for (int64_t step = 0; step < kSteps; ++step)
    unrolled<kChains>(
        [&](auto i) HWY_ATTR { chains[i] = add_products<kPairs>(factor, factor, chains[i]); });
  unrolled<kChains>([&](auto i) HWY_ATTR { keep(chains[i]); });
  return (kPairs ? 4.0 : 2.0) * kSteps * kChains * kLanes<T>;
}

double multiply_as(DType dtype) {
  if (dtype == DType::bf16 && multiplies_pairs()) return multiply<float, kMayMultiplyPairs>();
  return dtype == DType::f64 ? multiply<double>() : multiply<float>();
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(walk);
HWY_EXPORT(multiply_as);

void walk_streams(const Streams& streams, std::byte* first, int64_t apart, int64_t bytes) {
  HWY_DYNAMIC_DISPATCH(walk)(streams, first, apart, bytes);
}

double multiply_in_registers(DType dtype) { return HWY_DYNAMIC_DISPATCH(multiply_as)(dtype); }

}  // namespace jagbench::cpu
#endif
