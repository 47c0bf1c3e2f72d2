// `resize` and `preprocess`. Only the wanted lines and the source pixels under them are touched.
#include <cstring>
#include <utility>

#include "impl/kernels/cpu/filter_passes.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/matrix_view.h"
#include "impl/kernels/cpu/tiles.h"

namespace jagbench::cpu {
namespace {

/// One image of a launch.
struct Image {
  int64_t item;
  const std::byte* pixels;
  int64_t line_bytes;
  Side vertical;
  Side horizontal;
};

/// Shares the output's lines among the threads, across images.
class ImageKernel : public Kernel {
 public:
  explicit ImageKernel(const KernelSetup& setup)
      : how_(resampling_of(setup.problem)),
        dtype_(setup.problem.dtype()),
        channels_(setup.problem.input("image").shape[0]),
        y_(setup.dense("y")),
        threads_(setup.threads),
        sizes_(setup.problem.extents),
        columns_(setup.allocator, threads_.count, how_.width),
        prepared_(setup.allocator, threads_.count, 1) {}

  void begin() override {
    for (int part = 0; part < threads_.count; ++part) *prepared_[part] = -1;
  }

  void launch(const Launch& launch) override {
    const Segments lines{.count = launch.operands[0].count, .uniform_rows = how_.height};
    const Tiles tiles(lines, {kLinesTogether, round_up(how_.height, kLinesTogether), 1}, threads_,
                      [&](int64_t segment) { return line_ns(image_of(launch, segment)); });
    tiles.run([&](int part, const Piece& tile, int64_t /*first_slice*/, int64_t /*end_slice*/) {
      const Image image = image_of(launch, tile.segment);
      if (std::exchange(*prepared_[part], image.item) != image.item) prepare(part, image);
      do_lines(part, image, tile.begin, tile.end);
    });
  }

 protected:
  /// Fills the thread's `columns_`, when it comes to another image.
  virtual void prepare(int part, const Image& image) const = 0;
  virtual void do_lines(int part, const Image& image, int64_t first, int64_t end) const = 0;

  /// Of an output (B, h, w, C).
  std::byte* output_line(const Image& image, int64_t line) const {
    return y_.data() + (image.item * how_.height + line) * how_.width * channels_ * size_of(dtype_);
  }

  Resampling how_;
  DType dtype_;
  int64_t channels_;
  Tensor y_;
  Threads threads_;
  std::vector<Extent> sizes_;
  Scratch<Taps> columns_;

 private:
  Image image_of(const Launch& launch, int64_t segment) const {
    const Segments& images = launch.operands[0];
    const Extent size = sizes_[static_cast<size_t>(launch.item(segment))];
    return {launch.item(segment), images.data<std::byte>(segment),
            images.pitch_or(size.width) * images.row_bytes, how_.vertical(size),
            how_.horizontal(size)};
  }

  double line_ns(const Image& image) const {
    const double taps =
        how_.reach(image.horizontal) + image.horizontal.shrinking() * how_.reach(image.vertical);
    return 20 + 0.07 * taps * static_cast<double>(how_.width * channels_);
  }

  Scratch<int64_t> prepared_;
};

class NearestKernel final : public ImageKernel {
 public:
  using ImageKernel::ImageKernel;

 private:
  void prepare(int part, const Image& image) const override {
    for (int64_t i = 0; i < how_.width; ++i)
      columns_[part][i] = taps_of(how_, image.horizontal, i, nullptr);
  }

  void do_lines(int part, const Image& image, int64_t first, int64_t end) const override {
    const int64_t pixel_bytes = channels_ * size_of(dtype_);
    for (int64_t line = first; line < end; ++line) {
      const std::byte* from =
          image.pixels + taps_of(how_, image.vertical, line, nullptr).first * image.line_bytes;
      // A size that the compiler knows is a move or two, and not a call.
      const auto pick = [from, to = output_line(image, line), columns = columns_[part],
                         width = how_.width](auto bytes) {
        for (int64_t i = 0; i < width; ++i)
          std::memcpy(to + i * bytes, from + columns[i].first * bytes, static_cast<size_t>(bytes));
      };
      switch (pixel_bytes) {
        case 1: pick(std::integral_constant<int64_t, 1>()); break;
        case 3: pick(std::integral_constant<int64_t, 3>()); break;
        case 4: pick(std::integral_constant<int64_t, 4>()); break;
        case 12: pick(std::integral_constant<int64_t, 12>()); break;
        default: pick(pixel_bytes);
      }
    }
  }
};

/// Down the columns first, straight from the source's bytes: that pass is the one that vectorises
/// fully, and when shrinking it leaves fewer lines for the other. Nothing is rounded between them.
class FilterKernel final : public ImageKernel {
 public:
  explicit FilterKernel(const KernelSetup& setup)
      : ImageKernel(setup),
        passes_(filter_passes()),
        column_weights_(setup.allocator, threads_.count, largest([&](Extent size) {
                          return checked_product(how_.width,
                                                 most_taps(how_, how_.horizontal(size)));
                        })),
        line_weights_(setup.allocator, threads_.count,
                      largest([&](Extent size) { return most_taps(how_, how_.vertical(size)); })),
        source_lines_(setup.allocator, threads_.count, kLinesTogether,
                      setup.problem.largest_extent().width * channels_ + kSpareChannels),
        output_lines_(setup.allocator, threads_.count, kLinesTogether,
                      how_.width * channels_ + kSpareChannels) {
    if (how_.shorter == 0) return;
    const auto& means = setup.problem.param<std::vector<double>>("mean");
    const auto& deviations = setup.problem.param<std::vector<double>>("std");
    for (size_t i = 0; i < means.size(); ++i) {
      planes_.push_back({static_cast<float>(1 / (255 * deviations[i])),
                         static_cast<float>(-means[i] / deviations[i])});
    }
  }

  void begin() override {
    ImageKernel::begin();
    // Spare lines and channels are filtered and dropped. Stale bits there could be slow subnormals.
    for (int part = 0; part < threads_.count; ++part)
      std::fill_n(source_lines_.row(part), kLinesTogether * source_lines_.step(), 0);
  }

 private:
  struct Plane {
    float scale;
    float shift;
  };

  template <class Measure>
  int64_t largest(const Measure& measure) const {
    int64_t most = 0;
    for (const Extent size : sizes_) most = std::max(most, measure(size));
    return most;
  }

  void prepare(int part, const Image& image) const override {
    float* weights = column_weights_[part];
    for (int64_t i = 0; i < how_.width; ++i) {
      columns_[part][i] = taps_of(how_, image.horizontal, i, weights);
      weights += columns_[part][i].count;
    }
  }

  void do_lines(int part, const Image& image, int64_t first, int64_t end) const override {
    const Taps* columns = columns_[part];
    const Taps& last = columns[how_.width - 1];
    const int64_t skipped = columns[0].first * channels_;
    const int64_t count = (last.first + last.count) * channels_ - skipped;
    for (; first < end; first += kLinesTogether) {
      const int64_t lines = std::min(kLinesTogether, end - first);
      for (int64_t i = 0; i < lines; ++i) {
        const Taps taps = taps_of(how_, image.vertical, first + i, line_weights_[part]);
        passes_.vertical(dtype_,
                         image.pixels + taps.first * image.line_bytes + skipped * size_of(dtype_),
                         image.line_bytes / size_of(dtype_), taps.count, line_weights_[part], count,
                         source_lines_.row(part, i));
      }
      passes_.horizontal(source_lines_.row(part), source_lines_.step(),
                         {columns, column_weights_[part], how_.width, channels_},
                         output_lines_.row(part), output_lines_.step());
      for (int64_t i = 0; i < lines; ++i) write(image, first + i, output_lines_.row(part, i));
    }
  }

  void write(const Image& image, int64_t line, const float* pixels) const {
    const int64_t count = how_.width * channels_;
    if (planes_.empty() && dtype_ == DType::u8)
      return passes_.to_bytes(pixels, count, reinterpret_cast<uint8_t*>(output_line(image, line)));
    if (planes_.empty())
      std::copy_n(pixels, count, reinterpret_cast<float*>(output_line(image, line)));
    for (int64_t channel = 0; const Plane& plane : planes_) {
      const int64_t row = (image.item * channels_ + channel) * how_.height + line;
      passes_.to_plane(pixels + channel++, channels_, how_.width, plane.scale, plane.shift,
                       y_.data_as<float>() + row * how_.width);
    }
  }

  FilterPasses passes_;
  Scratch<float> column_weights_;
  Scratch<float> line_weights_;
  Sheets<float> source_lines_;
  Sheets<float> output_lines_;
  /// Only for `preprocess`.
  std::vector<Plane> planes_;
};

}  // namespace

KernelPtr resize(const KernelSetup& setup) {
  if (resampling_of(setup.problem).filter == Filter::nearest)
    return std::make_unique<NearestKernel>(setup);
  return std::make_unique<FilterKernel>(setup);
}

OpKernels resize_kernels() { return {{"resize", "preprocess"}, resize}; }

}  // namespace jagbench::cpu
