// Both passes of all images in one launch. A block makes part of one line of one output: it filters
// down the columns that the part needs into shared memory, and then along them.
#include <cmath>

#include "impl/kernels/cuda/kernels.h"
#include "impl/kernels/cuda/launch.cuh"
#include "impl/kernels/cuda/pack.cuh"
#include "impl/ops/resampling.h"

namespace jagbench::cuda {
namespace {

/// The source pixels [first, end) of one output. They may pass the edge, and then mean the edge.
struct Window {
  int64_t first;
  int64_t end;
  /// Of the first from the output's centre, in pixels.
  float distance;
};

/// The filter along one side of one image.
struct Sampler {
  Sampler(const Resampling& how, const Side& along)
      : side(along),
        shrinking(along.shrinking()),
        radius(how.reach(along) / 2),
        narrowing(static_cast<float>(1 / how.stretch(along))),
        filter(how.filter),
        antialias(how.antialias) {}

  Side side;
  double shrinking;
  double radius;
  float narrowing;
  Filter filter;
  bool antialias;

  JAGBENCH_DEVICE Window window_of(int64_t output) const {
    output += side.first;
    if (filter == Filter::nearest) {
      const int64_t nearest = (2 * output + 1) * side.source / (2 * side.resized);
      return {nearest, nearest + 1, 0};
    }
    const double centre = (static_cast<double>(output) + 0.5) * shrinking - 0.5;
    int64_t first = static_cast<int64_t>(floor(centre - radius)) + 1;
    auto end = static_cast<int64_t>(ceil(centre + radius));
    if (antialias) {
      first = greatest<int64_t>(first, 0);
      end = least(end, side.source);
    }
    return {first, end, static_cast<float>(static_cast<double>(first) - centre)};
  }

  JAGBENCH_DEVICE int64_t clamped(int64_t pixel) const {
    return greatest<int64_t>(least(pixel, side.source - 1), 0);
  }

  /// Not yet normalised.
  JAGBENCH_DEVICE float weight(const Window& window, int64_t pixel) const {
    const auto place = static_cast<float>(static_cast<int>(pixel - window.first));
    const float x = fabsf((window.distance + place) * narrowing);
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

/// On the image. `Out` differs from `In` only for `preprocess`.
template <class In, class Out>
struct Resize {
  static constexpr int kThreads = 256;
  static constexpr int kResident = 2;
  /// For each thread: elements of the output, and of the source's line at a time.
  static constexpr int kOutputs = 3;
  static constexpr int kColumns = 8;
  static constexpr int kStretch = kThreads * kColumns;

  struct Shared {
    float line[kStretch];
  };

  const Image* images;
  const Normalisation* normalisations;
  Out* y;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t parts;

  JAGBENCH_DEVICE void operator()(const Batch<1>& batch) const {
    const int64_t segment = block_index() / parts / height;
    const int64_t row = block_index() / parts % height;
    const int64_t begin = block_index() % parts * kThreads * kOutputs;
    const int64_t end = least(begin + kThreads * kOutputs, width * channels);
    const Image image = at(images, batch.item(segment));
    const Sampler& along = image.along;
    const int64_t pitch = (batch[0].pitch > 0 ? batch[0].pitch : along.side.source) * channels;
    const int64_t lowest = along.clamped(along.window_of(begin / channels).first) * channels;
    const int64_t limit =
        (along.clamped(along.window_of((end - 1) / channels).end - 1) + 1) * channels;

    float sums[kOutputs] = {};
    float weights[kOutputs] = {};
#pragma unroll 1
    for (int64_t first = lowest; first < limit; first += kStretch) {
      const int count = count_before<kStretch>(first, limit);
      if (first > lowest) __syncthreads();
      filter_down(image.down, row, batch[0].data<const In>(segment) + first, pitch, count);
      __syncthreads();
      each<kOutputs>([&](int i) {
        const int64_t element = begin + i * kThreads + thread_index();
        if (element < end) filter_along(along, element, first, count, sums[i], weights[i]);
      });
    }
    each<kOutputs>([&](int i) {
      const int64_t element = begin + i * kThreads + thread_index();
      if (element < end) write(sums[i] / weights[i], batch.item(segment), row, element);
    });
  }

  /// Fills the shared line from `count` columns of elements.
  static JAGBENCH_DEVICE void filter_down(const Sampler& down, int64_t row, const In* columns,
                                          int64_t pitch, int count) {
    if (thread_index() >= count) return;
    const Window window = down.window_of(row);
    float sums[kColumns] = {};
    float total = 0;
    for (int64_t pixel = window.first; pixel < window.end; ++pixel) {
      const In* source = columns + down.clamped(pixel) * pitch + thread_index();
      const float weight = down.weight(window, pixel);
      total += weight;
      each<kColumns>([&](int i) {
        if (i * kThreads + thread_index() < count) sums[i] += weight * at(source, i * kThreads);
      });
    }
    const float inverse = 1 / total;
    each<kColumns>([&](int i) {
      shared_as<Shared>().line[i * kThreads + thread_index()] = sums[i] * inverse;
    });
  }

  /// Adds those of an output's taps that are among the line's elements [first, first + count).
  JAGBENCH_DEVICE void filter_along(const Sampler& along, int64_t element, int64_t first, int count,
                                    float& sum, float& total) const {
    // A window passes an edge by at most this.
    constexpr int kOverhang = 2;
    const Window window = along.window_of(element / channels);
    const int64_t channel = element % channels;
    const int64_t end = least(window.end, (first + count) / channels + kOverhang + 1);
    for (int64_t pixel = greatest(window.first, first / channels - kOverhang); pixel < end;
         ++pixel) {
      const int64_t index = along.clamped(pixel) * channels + channel - first;
      if (index < 0 || index >= count) continue;
      const float weight = along.weight(window, pixel);
      sum += weight * shared_as<Shared>().line[index];
      total += weight;
    }
  }

  JAGBENCH_DEVICE void write(float value, int64_t item, int64_t row, int64_t element) const {
    if constexpr (std::is_same_v<In, Out>) {
      if constexpr (std::is_same_v<Out, uint8_t>) value = rintf(fminf(fmaxf(value, 0), 255));
      at(y, (item * height + row) * width * channels + element) = static_cast<Out>(value);
    } else {
      const int64_t channel = element % channels;
      const Normalisation how = at(normalisations, channel);
      at(y, ((item * channels + channel) * height + row) * width + element / channels) =
          value * how.scale + how.shift;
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
  const std::array tables{table_of(images_of(setup.problem, how), setup.allocator),
                          table_of(normalisations_of(setup.problem), setup.allocator)};
  const int64_t channels = width_of(setup, "image");
  const Body body{tables[0].data_as<const Image>(),
                  tables[1].data_as<const Normalisation>(),
                  data_of<Out>(setup, "y"),
                  how.height,
                  how.width,
                  channels,
                  ceil_div(how.width * channels, Body::kThreads * Body::kOutputs)};
  return launching(
      [body, kept = tables, operands = Operands<1>(setup, "image")](const Launch& launch) {
        run(body, operands(launch)[0].count * body.height * body.parts, launch, operands(launch));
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
