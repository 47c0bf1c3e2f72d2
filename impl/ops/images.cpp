#include <cmath>

#include "impl/core/error.h"
#include "impl/ops/resampling.h"
#include "impl/ops/shape_rules.h"

namespace jagbench {
namespace {

using Numbers = std::vector<double>;

constexpr int64_t kLongestSide = int64_t{1} << 24;

/// The source pixels along a side that its outputs depend on.
double pixels_read(const Resampling& how, const Side& side) {
  const auto count = static_cast<double>(side.count);
  return std::min({static_cast<double>(side.source), count * how.reach(side),
                   count * side.shrinking() + how.reach(side)});
}

/// Returns C.
int64_t require_whole_images(Problem& problem, const Resampling& how) {
  const int64_t channels = require_images(problem);
  const Operand& image = problem.inputs.front();
  double read = 0;
  for (int64_t item = 0; item < problem.batch(); ++item) {
    const Extent size = problem.extent(item);
    if (size.rows == 0 || size.width == 0)
      refuse("image {} is {} by {}, and a side must not be 0", item, size.rows, size.width);
    read += pixels_read(how, how.vertical(size)) * pixels_read(how, how.horizontal(size));
  }
  problem.unread_bytes = image.bytes() - std::llround(read) * image.row_bytes();
  return channels;
}

void resize_rule(Problem& problem) {
  const Resampling how = resampling_of(problem);
  const int64_t channels = require_whole_images(problem, how);
  const DType dtype = problem.dtype();
  if (dtype != DType::u8 && dtype != DType::f32)
    refuse("image must be u8 or f32, got {}", name_of(dtype));
  problem.outputs = {
      {"y", Role::per_item, dtype, {problem.batch(), how.height, how.width, channels}}};
}

void preprocess_rule(Problem& problem) {
  const Resampling how = resampling_of(problem);
  Operand& image = problem.input("image");
  if (image.has_no_items()) {
    image.dtype = DType::u8;
    image.shape = {std::ssize(problem.param<Numbers>("mean"))};
  }
  const int64_t channels = require_whole_images(problem, how);
  if (image.dtype != DType::u8) refuse("image must be u8, got {}", name_of(image.dtype));
  for (const char* name : {"mean", "std"}) {
    const size_t count = problem.param<Numbers>(name).size();
    if (count != static_cast<size_t>(channels))
      refuse("{} has {} values, but the images have {} channels", name, count, channels);
  }
  for (size_t channel = 0; channel < static_cast<size_t>(channels); ++channel) {
    const double mean = problem.param<Numbers>("mean")[channel];
    const double deviation = problem.param<Numbers>("std")[channel];
    if (!((1 + std::abs(mean)) / std::abs(deviation) < limits_of(DType::f32).largest))
      refuse("a mean of {} and a std of {} give results beyond f32", mean, deviation);
  }
  problem.outputs = {
      {"y", Role::per_item, DType::f32, {problem.batch(), channels, how.height, how.width}}};
}

/// A multiply and an add for each tap, down the columns and then along the rows.
double images_flops(const Problem& problem, Extent image) {
  const Resampling how = resampling_of(problem);
  if (how.filter == Filter::nearest) return 0;
  const Side horizontal = how.horizontal(image);
  const double line = pixels_read(how, horizontal) * how.reach(how.vertical(image)) +
                      product_of(how.width, how.reach(horizontal));
  return product_of(2, how.height, line, problem.inputs.front().shape[0]);
}

}  // namespace

Resampling resampling_of(const Problem& problem) {
  const auto side = [](const char* name, double value) {
    return require_whole(name, value, 1, kLongestSide);
  };
  if (problem.params.contains("crop")) {
    const int64_t crop = side("crop", problem.param<double>("crop"));
    const int64_t shorter = side("short", problem.param<double>("short"));
    if (crop > shorter)
      refuse("the crop of {} is larger than the image, whose short side is {}", crop, shorter);
    return {.height = crop, .width = crop, .shorter = shorter};
  }
  static const std::vector<std::string> filters{"bilinear", "bicubic", "nearest"};
  const auto& size = problem.param<std::vector<double>>("size");
  if (size.size() != 2) refuse("size must be [height, width], got {} numbers", size.size());
  return {static_cast<Filter>(choice_index("mode", problem.param<std::string>("mode"), filters)),
          problem.param<bool>("antialias"), side("size", size[0]), side("size", size[1])};
}

namespace ops {

Op resize() {
  return {
      .name = "resize",
      .summary = "each image interpolated to one size",
      .inputs = {{"image"}},
      .defaults = {{"size", Numbers{224, 224}},
                   {"antialias", true},
                   {"mode", std::string("bilinear")}},
      .shape_rule = resize_rule,
      .item_flops = images_flops,
      .on_gpu = OnGpu::forward,
  };
}

Op preprocess() {
  return {
      .name = "preprocess",
      .summary = "each image resized, cropped at its centre and normalised",
      .inputs = {{"image"}},
      .defaults = {{"short", 256.0},
                   {"crop", 224.0},
                   {"mean", Numbers{0.485, 0.456, 0.406}},
                   {"std", Numbers{0.229, 0.224, 0.225}}},
      .shape_rule = preprocess_rule,
      .item_flops = images_flops,
      .on_gpu = OnGpu::forward,
  };
}

}  // namespace ops
}  // namespace jagbench
