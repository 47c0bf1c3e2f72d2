#include "impl/ops/conv2d.h"
#include "impl/kernels/cpu/indices.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/packed_weight.h"
#include "impl/kernels/cpu/stores.h"
#include "impl/kernels/cpu/tiles.h"

namespace jagbench::cpu {
namespace {

/// One GEMM over the output's pixels, whichever images they belong to. A thread copies the patches
/// under a block of them into rows that stay in its cache. In a padded layout those are all the
/// pixels of the canvas, and what lies outside an image is taken for 0.
template <class A>
class Conv2dKernel final : public Kernel {
 public:
  explicit Conv2dKernel(const KernelSetup& setup)
      : image_(setup.ragged("image")),
        y_(setup.ragged("y")),
        how_(setup.problem),
        sizes_(setup.problem.extents),
        dtype_(setup.problem.dtype()),
        channels_(setup.problem.input("image").shape[0]),
        threads_(setup.threads),
        fetches_(!stays_in_l2(setup)),
        weight_(filters_of(setup)),
        block_rows_(
            std::min(kBlockRows,
                     checked_product(setup.problem.batch(),
                                     pixels_in(how_.output_of(setup.problem.largest_extent()))))),
        patches_(setup.allocator, threads_.count, block_rows_, weight_.depth()),
        results_(setup.allocator, dtype_ != kDTypeOf<A> ? threads_.count : 0, block_rows_,
                 weight_.columns()) {}

  void begin() override { weight_.pack(threads_); }

  void launch(const Launch& launch) override {
    const int64_t pixels = launch.operands[y_].total_rows();
    if (pixels == 0) return;
    const int parts = parts_for(threads_, static_cast<double>(pixels) * weight_.row_ns());
    const int64_t block = std::min(kBlockRows, round_up(ceil_div(pixels, parts), kTileRows));
    // Long stretches, since neighbouring lines read the same pixels.
    const int64_t stretch = block * std::max<int64_t>(1, pixels / (kBlockRows * 16 * parts));
    for_each_task(threads_, parts, ceil_div(pixels, stretch), [&](int part, int64_t task) {
      const int64_t end = std::min((task + 1) * stretch, pixels);
      for (int64_t first = task * stretch; first < end; first += block)
        do_block(launch, part, first, std::min(block, end - first));
    });
  }

 private:
  struct Image {
    /// A row of this is a pixel.
    MatrixView pixels;
    int64_t pitch;
    Extent size;
  };

  static int64_t pixels_in(Extent size) { return checked_product(size.rows, size.width); }

  static PackedWeight<A> filters_of(const KernelSetup& setup) {
    const Tensor weight = setup.dense("weight");
    const Tensor bias = setup.dense("bias");
    const int64_t depth = weight.shape().without(0).product();
    return {setup,
            "weight",
            MatrixView{weight.data(), weight.dtype(), depth}.transposed(),
            bias.defined() ? view_of(bias) : MatrixView{},
            depth,
            weight.shape()[0]};
  }

  void do_block(const Launch& launch, int part, int64_t first, int64_t count) const {
    const Segments& images = launch.operands[image_];
    const Segments& y = launch.operands[y_];
    const bool in_place = dtype_ == kDTypeOf<A>;
    const A* in[kBlockRows];
    A* out[kBlockRows];
    FetchQueue upcoming;
    for_each_run_of_rows(y, first, count, [&](const Piece& run, int64_t place) {
      const Extent size = sizes_[static_cast<size_t>(launch.item(run.segment))];
      const Image image{view_of(images, run.segment, dtype_), images.pitch_or(size.width), size};
      const int64_t pitch = y.pitch_or(how_.output_of(size).width);
      for (int64_t at = run.begin, length = 0; at < run.end; at += length) {
        length = std::min(run.end - at, pitch - at % pitch);
        copy_patches(image, at / pitch, at % pitch, length,
                     patches_.row(part, place + at - run.begin));
      }
      for (int64_t i = 0; i < run.size(); ++i) {
        in[place + i] = patches_.row(part, place + i);
        out[place + i] =
            in_place ? y.data<A>(run.segment, run.begin + i) : results_.row(part, place + i);
      }
      if (!fetches_ || place + run.size() < count || run.end == y.rows(run.segment)) return;
      // The next block has met all its lines before, but for the last.
      const int64_t line = run.end / pitch * how_.stride - how_.padding + how_.filter.rows - 1;
      if (is_within(line, size.rows)) {
        const int64_t column = std::min(run.end % pitch * how_.stride, size.width);
        upcoming.add(image.pixels.at(line * image.pitch + column).data, 0, 1,
                     (count * how_.stride + how_.filter.width) * images.row_bytes);
      }
      upcoming.add(y.data<std::byte>(run.segment, run.end), 0, 1, count * y.row_bytes);
    });
    weight_.multiply(in, count, out, false, 0, weight_.panel_count(), &upcoming);
    if (in_place) return;
    for_each_run_of_rows(y, first, count, [&](const Piece& run, int64_t place) {
      store_block(out[place], results_.step(), run.size(), weight_.columns(),
                  view_of(y, run.segment, dtype_).at(run.begin));
    });
  }

  /// Of `count` neighbours in one line of the output.
  void copy_patches(const Image& image, int64_t line, int64_t column, int64_t count, A* to) const {
    const int64_t taps = how_.filter.width;
    const int64_t span = taps * channels_;
    const int64_t step = patches_.step();
    for (int64_t tap = 0; tap < how_.filter.rows; ++tap, to += span) {
      const int64_t source = line * how_.stride - how_.padding + tap;
      const int64_t width = is_within(source, image.size.rows) ? image.size.width : 0;
      for (int64_t i = 0, alike = 1; i < count; i += alike) {
        const int64_t left = (column + i) * how_.stride - how_.padding;
        const int64_t skipped = std::clamp<int64_t>(-left, 0, taps);
        const int64_t inside = std::clamp<int64_t>(width - left - skipped, 0, taps - skipped);
        // Patches that meet no edge are copied together.
        alike = inside < taps ? 1 : std::min(count - i, (width - taps - left) / how_.stride + 1);
        if (inside < taps) std::fill_n(to + i * step, span, 0);
        if (inside == 0) continue;
        MatrixView from = image.pixels.at(source * image.pitch + left + skipped);
        from.row_step *= how_.stride;
        load_block(from, alike, inside * channels_, to + i * step + skipped * channels_, step);
      }
    }
  }

  size_t image_;
  size_t y_;
  Convolution how_;
  std::vector<Extent> sizes_;
  DType dtype_;
  int64_t channels_;
  Threads threads_;
  bool fetches_;
  PackedWeight<A> weight_;
  int64_t block_rows_;
  Sheets<A> patches_;
  Sheets<A> results_;
};

}  // namespace

KernelPtr conv2d(const KernelSetup& setup) { return make_for_dtype<Conv2dKernel>(setup); }

OpKernels conv2d_kernels() { return {{"conv2d"}, conv2d}; }

}  // namespace jagbench::cpu
