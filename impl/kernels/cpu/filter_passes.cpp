#include "impl/kernels/cpu/filter_passes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/filter_passes.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

using V = Vec<float>;

HWY_INLINE V load_pixels(const float* from, Full /*span*/) { return load(from); }
HWY_INLINE V load_pixels(const float* from, Partial span) { return load(from, span); }

HWY_INLINE V load_pixels(const uint8_t* from, Full /*span*/) {
  const hn::Rebind<uint8_t, Tag<float>> bytes;
  return hn::ConvertTo(Tag<float>{},
                       hn::PromoteTo(hn::RebindToSigned<Tag<float>>{}, hn::LoadU(bytes, from)));
}
HWY_INLINE V load_pixels(const uint8_t* from, Partial span) {
  uint8_t lanes[kLanes<float>] = {};
  for (int64_t i = 0; i < span.count; ++i) lanes[i] = from[i];
  return load_pixels(lanes, Full{});
}

template <class Pixel>
void sum_lines(const Pixel* lines, int64_t line_step, int64_t taps, const float* weights,
               int64_t count, float* to) {
  for_each_strip<float, 8>(count, [=](int64_t i, auto vectors, auto span) HWY_ATTR {
    V sums[decltype(vectors)::value];
    for (V& sum : sums) sum = splat<float>(0);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const V weight = hn::Set(Tag<float>{}, weights[tap]);
      const Pixel* from = lines + tap * line_step + i;
      for (int v = 0; v < vectors; ++v)
        sums[v] = hn::MulAdd(weight, load_pixels(from + v * kLanes<float>, span), sums[v]);
    }
    for (int v = 0; v < vectors; ++v) store(sums[v], to + i + v * kLanes<float>);
  });
}

void vertical(DType dtype, const std::byte* lines, int64_t line_step, int64_t taps,
              const float* weights, int64_t count, float* to) {
  if (dtype == DType::u8)
    return sum_lines(reinterpret_cast<const uint8_t*>(lines), line_step, taps, weights, count, to);
  sum_lines(reinterpret_cast<const float*>(lines), line_step, taps, weights, count, to);
}

/// A pixel of three channels is filtered as four. The fourth is overwritten by the next pixel.
void horizontal(const float* from, int64_t from_step, const LineTaps& line, float* to,
                int64_t to_step) {
  const hn::CappedTag<float, kSpareChannels> four;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(four));
  const int64_t channels = line.channels;
  const float* weights = line.weights;
  for (int64_t output = 0; output < line.outputs; ++output) {
    const Taps taps = line.taps[output];
    for (int64_t channel = 0; channel < channels; channel += kStep) {
      hn::Vec<decltype(four)> sums[kLinesTogether];
      for (auto& sum : sums) sum = hn::Zero(four);
      const float* pixel = from + (taps.first - line.taps[0].first) * channels + channel;
      for (int64_t tap = 0; tap < taps.count; ++tap, pixel += channels) {
        const auto weight = hn::Set(four, weights[tap]);
        for (int64_t i = 0; i < kLinesTogether; ++i)
          sums[i] = hn::MulAdd(weight, hn::LoadU(four, pixel + i * from_step), sums[i]);
      }
      for (int64_t i = 0; i < kLinesTogether; ++i)
        hn::StoreU(sums[i], four, to + i * to_step + output * channels + channel);
    }
    weights += taps.count;
  }
}

void to_bytes(const float* from, int64_t count, uint8_t* to) {
  const hn::Rebind<uint8_t, Tag<float>> bytes;
  const auto convert = [&](int64_t i, uint8_t* target) HWY_ATTR {
    hn::StoreU(hn::DemoteTo(bytes, hn::NearestInt(load(from + i))), bytes, target);
  };
  int64_t i = 0;
  for (; i <= count - kLanes<float>; i += kLanes<float>) convert(i, to + i);
  if (i == count) return;
  uint8_t lanes[kLanes<float>];
  convert(i, lanes);
  std::copy_n(lanes, count - i, to + i);
}

/// The compiler vectorises the loop whose step it knows.
void to_plane(const float* HWY_RESTRICT from, int64_t channels, int64_t pixels, float scale,
              float shift, float* HWY_RESTRICT to) {
  if (channels == 3) {
    for (int64_t i = 0; i < pixels; ++i) to[i] = from[3 * i] * scale + shift;
  } else {
    for (int64_t i = 0; i < pixels; ++i) to[i] = from[channels * i] * scale + shift;
  }
}

FilterPasses make_passes() { return {vertical, horizontal, to_bytes, to_plane}; }

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_passes);

FilterPasses filter_passes() { return HWY_DYNAMIC_DISPATCH(make_passes)(); }

}  // namespace jagbench::cpu
#endif
