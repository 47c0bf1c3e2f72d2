// Both passes of all images in one launch. A block makes part of a few lines of one output. Each
// warp filters down the columns that the part needs, for one line, into shared memory. Each thread
// then filters along them for one element of all the lines, which share its window and its weights.
#include <cmath>
#include <type_traits>
#include <vector>

#include "impl/kernels/cuda/fold.cuh"
#include "impl/kernels/cuda/kernels.h"
#include "impl/ops/resampling.h"

namespace jagbench::cuda {
namespace {

/// The source pixels [first, end) of one output. They may pass the edge, and then mean the edge.
/// Here and below, kLongestImageSide leaves 32 bits room to spare.
struct Window {
  int first;
  int end;
  /// Of the first from the output's centre, in pixels.
  float distance;
};

/// The filter along one side of one image.
struct Sampler {
  Sampler(const Resampling& how, const Side& side)
      : twice_resized(2 * side.resized),
        cropped(side.first),
        shrinking(side.shrinking()),
        radius(how.reach(side) / 2),
        source(static_cast<int>(side.source)),
        narrowing(static_cast<float>(1 / how.stretch(side))),
        filter(how.filter),
        antialias(how.antialias) {}

  Denominator twice_resized;
  /// The outputs before the first that is wanted.
  int64_t cropped;
  double shrinking;
  double radius;
  int source;
  float narrowing;
  Filter filter;
  bool antialias;

  JAGBENCH_DEVICE Window window_of(int wanted) const {
    const int64_t output = cropped + wanted;
    if (filter == Filter::nearest) {
      const auto nearest = static_cast<int>((2 * output + 1) * source / twice_resized);
      return {nearest, nearest + 1, 0};
    }
    const double centre = (static_cast<double>(output) + 0.5) * shrinking - 0.5;
    int first = static_cast<int>(floor(centre - radius)) + 1;
    auto end = static_cast<int>(ceil(centre + radius));
    if (antialias) {
      first = greatest(first, 0);
      end = least(end, source);
    }
    return {first, end, static_cast<float>(first - centre)};
  }

  JAGBENCH_DEVICE int clamped(int pixel) const { return greatest(least(pixel, source - 1), 0); }

  /// Of a window's tap with this number. It is not yet normalised.
  JAGBENCH_DEVICE float weight(const Window& window, int tap) const {
    const float x = fabsf((window.distance + static_cast<float>(tap)) * narrowing);
    if (filter != Filter::bicubic) return fmaxf(1 - x, 0);
    const float a = antialias ? -0.5F : -0.75F;
    if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
  }
};

struct Image {
  Sampler down;
  Sampler along;
};

/// y = pixel * scale + shift, for one channel.
struct Normalisation {
  float scale;
  float shift;
};

/// The elements of a source's line that a warp takes at a time, and a thread's share of them.
constexpr int kStretch = 512;
constexpr int kColumns = kStretch / kWarp;
/// A thread's columns come in fours, and the warp skips a four that none of it needs.
constexpr int kFours = kColumns / 4;
/// How far a read of aligned words may pass the bytes that are wanted.
constexpr int kMargin = 7;

/// A cursor for `for_each_unit` down `count` columns of an image. Its unit is a line.
template <class In>
struct Strip {
  /// Bytes are read in aligned words. A line may begin anywhere, so four of them take two.
  struct Bytes {
    uint32_t low[kFours];
    uint32_t high[kFours];
    uint32_t shift;
  };
  static constexpr bool kBytes = sizeof(In) == 1;
  using Loaded = std::conditional_t<kBytes, Bytes, Floats<kColumns>>;

  const Sampler& down;
  const In* columns;
  int pitch;
  int count;
  /// Whether the words around the strip lie within the image.
  bool has_margins;

  /// Neighbouring threads read neighbouring words.
  static JAGBENCH_DEVICE int own_column() { return lane_index() * (kBytes ? 4 : 1); }
  static JAGBENCH_DEVICE int offset(int four, int i) {
    return 4 * kWarp * four + (kBytes ? i : kWarp * i);
  }
  static JAGBENCH_DEVICE int column(int four, int i) { return own_column() + offset(four, i); }
  JAGBENCH_DEVICE bool warp_needs(int four) const { return four == 0 || 4 * kWarp * four < count; }

  JAGBENCH_DEVICE bool is_whole() const { return !kBytes || has_margins; }

  template <class Whole>
  JAGBENCH_DEVICE Loaded load(Whole /*whole*/, int64_t pixel) const {
    const In* line = columns + int64_t{down.clamped(static_cast<int>(pixel))} * pitch;
    Loaded loaded{};
    if constexpr (kBytes && Whole::value) {
      const auto skew = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(line) % 4);
      const uint32_t* words = reinterpret_cast<const uint32_t*>(line - skew) + lane_index();
      loaded.shift = 8 * skew;
      each<kFours>([&](int four) {
        if (column(four, 0) >= count) return;
        loaded.low[four] = at(words, kWarp * four);
        loaded.high[four] = at(words, kWarp * four + 1);
      });
    } else {
      each<kColumns>([&](int i) {
        if (column(i / 4, i % 4) >= count) return;
        const In element = at(line + own_column(), offset(i / 4, i % 4));
        if constexpr (kBytes) {
          loaded.low[i / 4] |= uint32_t{element} << (i % 4 * 8);
        } else {
          loaded[i] = element;
        }
      });
    }
    return loaded;
  }

  static JAGBENCH_DEVICE float value(const Loaded& loaded, int four, int i) {
    if constexpr (kBytes) {
      const auto word = static_cast<uint32_t>(
          (uint64_t{loaded.high[four]} << 32 | loaded.low[four]) >> (loaded.shift % 32));
      // The byte becomes the last of 2^23. A conversion would run at an eighth of the rate.
      return __uint_as_float(__byte_perm(word, 0x4B000000, 0x7650 + i)) - 0x1p23F;
    } else {
      return loaded[4 * four + i];
    }
  }
};

/// On the image. `Out` differs from `In` only for `preprocess`.
template <class In, class Out>
struct Resize {
  static constexpr int kThreads = 256;
  static constexpr int kResident = 2;
  static constexpr int kLines = kThreads / kWarp;

  struct Shared {
    alignas(kPackBytes) float lines[kLines][kStretch];
  };

  const Image* images;
  const Normalisation* normalisations;
  Out* y;
  int height;
  int width;
  int channels;
  /// The blocks along an output, and down it. A launch has fewer than 2^31 in all.
  uint32_t parts;
  uint32_t bands;

  JAGBENCH_DEVICE int pixel_of(int element) const {
    return static_cast<int>(static_cast<uint32_t>(element) / static_cast<uint32_t>(channels));
  }

  JAGBENCH_DEVICE void operator()(const Batch<1>& batch) const {
    const int64_t segment = blockIdx.x / parts / bands;
    const auto top = static_cast<int>(blockIdx.x / parts % bands * kLines);
    const auto begin = static_cast<int>(blockIdx.x % parts * kThreads);
    const int last = least(begin + kThreads, width * channels) - 1;
    const Image& image = at(images, batch.item(segment));
    const Sampler along = image.along;
    const Sampler down = image.down;
    const In* source = batch[0].data<const In>(segment);
    const int pitch =
        (batch[0].pitch > 0 ? static_cast<int>(batch[0].pitch) : along.source) * channels;
    const int lowest = along.clamped(along.window_of(pixel_of(begin)).first) * channels;
    const int limit = (along.clamped(along.window_of(pixel_of(last)).end - 1) + 1) * channels;

    // Threads beyond the output's edges only keep the barriers.
    const int line = top + thread_index() / kWarp;
    const Window above = down.window_of(least(line, height - 1));
    const int element = begin + thread_index();
    const int pixel = pixel_of(least(element, last));
    const int channel = element - pixel * channels;
    const Window beside = along.window_of(pixel);
    // Whether whole words of the window's first and last lines may pass the image's ends.
    const bool at_start = down.clamped(above.first) == 0 || pitch < kMargin;
    const bool at_end = down.clamped(above.end - 1) == down.source - 1 || pitch < kMargin;

    Floats<kLines> sums{};
    float total = 0;
#pragma unroll 1
    for (int first = lowest; first < limit; first += kStretch) {
      const int count = least(limit - first, kStretch);
      const bool has_margins = (!at_start || first >= kMargin) &&
                               (!at_end || first + count + kMargin <= along.source * channels);
      if (first > lowest) __syncthreads();
      if (line < height) filter_down({down, source + first, pitch, count, has_margins}, above);
      __syncthreads();
      if (element <= last) filter_along(along, beside, channel, first, count, sums, total);
    }
    if (element <= last) write(sums, 1 / total, batch.item(segment), top, pixel, channel);
  }

  /// Fills this warp's shared line.
  static JAGBENCH_DEVICE void filter_down(const Strip<In>& strip, const Window& window) {
    Floats<kColumns> sums{};
    float total = 0;
    for_each_unit(strip, window.first, window.end, 1,
                  [&](int64_t pixel, const typename Strip<In>::Loaded& loaded) {
                    const float weight =
                        strip.down.weight(window, static_cast<int>(pixel - window.first));
                    total += weight;
                    each<kFours>([&](int four) {
                      if (strip.warp_needs(four))
                        each<4>([&](int i) {
                          sums[4 * four + i] += weight * Strip<In>::value(loaded, four, i);
                        });
                    });
                  });
    const float inverse = 1 / total;
    float* line = shared_as<Shared>().lines[thread_index() / kWarp];
    each<kColumns>([&](int i) { line[Strip<In>::column(i / 4, i % 4)] = sums[i] * inverse; });
  }

  /// Adds those of a window's taps that are among the lines' elements [first, first + count).
  JAGBENCH_DEVICE void filter_along(const Sampler& along, const Window& window, int channel,
                                    int first, int count, Floats<kLines>& sums,
                                    float& total) const {
    // A window passes an edge by at most this.
    constexpr int kOverhang = 2;
    const int end = least(window.end, pixel_of(first + count) + kOverhang + 1);
#pragma unroll 1
    for (int pixel = greatest(window.first, pixel_of(first) - kOverhang); pixel < end; ++pixel) {
      const int index = along.clamped(pixel) * channels + channel - first;
      if (index < 0 || index >= count) continue;
      const float weight = along.weight(window, pixel - window.first);
      each<kLines>([&](int i) { sums[i] += weight * shared_as<Shared>().lines[i][index]; });
      total += weight;
    }
  }

  /// One element of each line from `top` on.
  JAGBENCH_DEVICE void write(const Floats<kLines>& sums, float inverse, int64_t item, int top,
                             int pixel, int channel) const {
    const int lines = height - top;
    if constexpr (std::is_same_v<In, Out>) {
      Out* to = y + ((item * height + top) * width + pixel) * channels + channel;
      each<kLines>([&](int i) {
        float value = sums[i] * inverse;
        if constexpr (std::is_same_v<Out, uint8_t>) value = rintf(fminf(fmaxf(value, 0), 255));
        if (i < lines) at(to) = static_cast<Out>(value);
        to += width * channels;
      });
    } else {
      Out* to = y + ((item * channels + channel) * height + top) * width + pixel;
      const Normalisation how = at(normalisations, channel);
      each<kLines>([&](int i) {
        const float value = sums[i] * inverse * how.scale + how.shift;
        if (i < lines) at(to) = value;
        to += width;
      });
    }
  }
};

std::vector<Image> images_of(const Problem& problem, const Resampling& how) {
  std::vector<Image> images;
  images.reserve(problem.extents.size());
  for (const Extent size : problem.extents)
    images.push_back({{how, how.vertical(size)}, {how, how.horizontal(size)}});
  return images;
}

std::vector<Normalisation> normalisations_of(const Problem& problem) {
  std::vector<Normalisation> channels;
  if (!problem.params.contains("mean")) return channels;
  for (const double mean : problem.param<std::vector<double>>("mean")) {
    const double deviation = problem.param<std::vector<double>>("std")[channels.size()];
    channels.push_back(
        {static_cast<float>(1 / (255 * deviation)), static_cast<float>(-mean / deviation)});
  }
  return channels;
}

template <class In, class Out>
KernelPtr make_resize(const KernelSetup& setup) {
  using Body = Resize<In, Out>;
  const Resampling how = resampling_of(setup.problem);
  const int64_t channels = width_of(setup, "image");
  const std::array tables{table_of(images_of(setup.problem, how), setup.allocator),
                          table_of(normalisations_of(setup.problem), setup.allocator)};
  const Body body{tables[0].data_as<const Image>(),
                  tables[1].data_as<const Normalisation>(),
                  data_of<Out>(setup, "y"),
                  static_cast<int>(how.height),
                  static_cast<int>(how.width),
                  static_cast<int>(channels),
                  static_cast<uint32_t>(ceil_div(how.width * channels, Body::kThreads)),
                  static_cast<uint32_t>(ceil_div(how.height, Body::kLines))};
  return launching(
      [body, kept = tables, operands = Operands<1>(setup, "image")](const Launch& launch) {
        run(body, operands(launch)[0].count * body.bands * body.parts, launch, operands(launch));
      });
}

}  // namespace

KernelPtr resize(const KernelSetup& setup) {
  if (setup.problem.dtype() == DType::f32) return make_resize<float, float>(setup);
  return setup.operand("y").dtype == DType::u8 ? make_resize<uint8_t, uint8_t>(setup)
                                               : make_resize<uint8_t, float>(setup);
}

OpKernels resize_kernels() { return {{"resize", "preprocess"}, resize}; }

}  // namespace jagbench::cuda
