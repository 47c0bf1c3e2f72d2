#include <array>

#include "suites/reference/products.h"

namespace jagbench::references {
namespace {

/// One image, and the places of the filter on it.
class Patches {
 public:
  explicit Patches(const OracleCall& call)
      : image_(array_of(call["image"])),
        size_(call.problem.extent(call.item)),
        filter_{call.problem.input("weight").shape[1], call.problem.input("weight").shape[2]},
        channels_(call.problem.input("weight").shape[3]),
        stride_(static_cast<int64_t>(call.problem.param<double>("stride"))),
        padding_(static_cast<int64_t>(call.problem.param<double>("padding"))) {}

  int64_t down() const { return (size_.rows + 2 * padding_ - filter_.rows) / stride_ + 1; }
  int64_t across() const { return (size_.width + 2 * padding_ - filter_.width) / stride_ + 1; }

  /// Copies what lies under the filter at output pixel `pixel` into `to`, which holds zeros. Says
  /// whether any of that was padding.
  bool copy(int64_t pixel, double* to) const {
    const int64_t top = pixel / across() * stride_ - padding_;
    const int64_t left = pixel % across() * stride_ - padding_;
    bool padded = false;
    for (int64_t y = top; y < top + filter_.rows; ++y) {
      for (int64_t x = left; x < left + filter_.width; ++x, to += channels_) {
        const bool inside = y >= 0 && y < size_.rows && x >= 0 && x < size_.width;
        if (inside) std::copy_n(image_.data() + (y * size_.width + x) * channels_, channels_, to);
        padded = padded || !inside;
      }
    }
    return padded;
  }

 private:
  Eigen::Map<const Array> image_;
  Extent size_;
  Extent filter_;
  int64_t channels_;
  int64_t stride_;
  int64_t padding_;
};

/// Each output pixel is a linear layer on its patch, and has that layer's bound.
std::vector<Expected> oracle(const OracleCall& call) {
  // The patches of a whole photograph would take gigabytes.
  constexpr int64_t kPixelsAtOnce = 256;
  const Patches patches(call);
  const Array weight = array_of(call["weight"]);
  const RowArray bias = row_or_zeros(call, "bias", weight.rows());
  const Eigen::Array<bool, Eigen::Dynamic, 1> finite = weight.isFinite().rowwise().all();
  const int64_t pixels = patches.down() * patches.across();
  const Matrix empty{patches.down(), patches.across() * weight.rows(), {}};
  Expected y{.value = empty, .bound = empty, .steps = call.step ? empty : Matrix{}};
  for (int64_t first = 0; first < pixels; first += kPixelsAtOnce) {
    Array rows = Array::Zero(std::min(kPixelsAtOnce, pixels - first), weight.cols());
    std::vector<int64_t> at_edges;
    for (int64_t row = 0; row < rows.rows(); ++row) {
      if (patches.copy(first + row, rows.data() + row * rows.cols())) at_edges.push_back(row);
    }
    Expected part = affine(rows, weight, bias, call);
    // A kernel may multiply the padding or skip it, which differs only for a filter that is not
    // finite.
    for (const int64_t row : at_edges) {
      for (int64_t n = 0; n < weight.rows(); ++n) {
        if (!finite(n))
          part.bound.values[static_cast<size_t>(row * weight.rows() + n)] = kUnconstrained;
      }
    }
    for (const auto member : {&Expected::value, &Expected::bound, &Expected::steps})
      std::ranges::copy((part.*member).values, std::back_inserter((y.*member).values));
  }
  return {std::move(y)};
}

struct Layer {
  /// Unless a sweep gives a side.
  Extent filter;
  int64_t stride;
  int64_t padding;
  bool bias = true;
  /// Without this, and on the way out, there are as many channels as the dim says.
  std::optional<int64_t> channels_in{};
};

std::vector<InputPlan> inputs(const Layer& layer, const Sizes& sizes) {
  constexpr std::array<int64_t, 3> kWidths{4, 1, 6};
  const bool swept = sizes.axes.contains("filter_side");
  const int64_t side = sizes.axis("filter_side");
  const Extent filter = swept ? Extent{side, side} : layer.filter;
  // The user's images stay as they are, for the op to refuse if they are too small. Made-up ones
  // grow until the filter fits, and a sweep has its own padding, which may be 0.
  const auto fitting = [&](int64_t given, int64_t taps) {
    if (swept && sizes.widths) return given;
    return std::max<int64_t>({given, 1, taps - (swept ? 0 : 2 * layer.padding)});
  };
  std::vector<int64_t> heights;
  std::vector<int64_t> widths;
  for (int64_t item = 0; item < sizes.lengths.size(); ++item) {
    heights.push_back(fitting(sizes.lengths[item], filter.rows));
    widths.push_back(
        fitting(sizes.widths ? (*sizes.widths)[item] : kWidths[item % 3], filter.width));
  }
  const Dims weight{sizes.dim, filter.rows, filter.width, layer.channels_in.value_or(sizes.dim)};
  const auto depth = static_cast<double>(std::max<int64_t>(weight.without(0).product(), 1));
  std::vector<InputPlan> plans{{"image", true, {weight[3]}, 1, Lengths(heights), Lengths(widths)},
                               {"weight", false, weight, 1 / std::sqrt(depth)}};
  if (layer.bias) plans.push_back({"bias", false, {sizes.dim}});
  return plans;
}

Variant of_layer(std::string name, const Layer& layer) {
  return {std::move(name),
          [layer](const Sizes& sizes) { return inputs(layer, sizes); },
          {{"stride", static_cast<double>(layer.stride)},
           {"padding", static_cast<double>(layer.padding)}},
          {.unit = "pixels",
           // A late feature map, since the usual dim is as many channels as those have.
           .typical_size = int64_t{24} * 32,
           .item = &ItemKind::images(),
           .axes = {{.name = "filter_side",
                     .help = "For conv2d: the filter's height and width (default: 3)",
                     .fallback = 3}}}};
}

}  // namespace

Reference conv2d() {
  return {"conv2d",
          Independent::neither,
          oracle,
          {of_layer("", {{3, 3}, 1, 1}),
           of_layer("a filter of 3 by 2, no padding, no bias", {{3, 2}, 1, 0, false}),
           of_layer("a filter of 2 by 5 on three channels, a stride of 2, wide padding",
                    {{2, 5}, 2, 3, true, 3}),
           without_real_sizes(of_layer("a filter of 11 by 11 on three channels, a stride of 4",
                                       {{11, 11}, 4, 2, true, 3})),
           without_real_sizes(of_layer("one tap, a stride of 3", {{1, 1}, 3, 0}))}};
}

}  // namespace jagbench::references
