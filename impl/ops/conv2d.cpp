#include "impl/ops/conv2d.h"

#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench {
namespace {

constexpr int64_t kLongestStep = int64_t{1} << 24;

void conv2d_rule(Problem& problem) {
  const Dims weight = require_dense(problem, "weight", 4).shape;
  if (Operand& image = problem.input("image"); image.has_no_items()) image.shape = {weight[3]};
  require_shape(problem, "weight", {weight[0], weight[1], weight[2], require_images(problem)});
  require_ragged(problem, "image");
  require_shape(problem, "bias", {weight[0]});
  if (weight[1] == 0 || weight[2] == 0)
    refuse("the filter is {} by {}, and a side must not be 0", weight[1], weight[2]);
  const Convolution how(problem);
  std::vector<Dims> grids;
  for (int64_t item = 0; const Extent& image : problem.extents) {
    if (image.rows == 0 || image.width == 0)
      refuse("image {} is {} by {}, and a side must not be 0", item, image.rows, image.width);
    const Extent output = how.output_of(image);
    if (output.rows == 0 || output.width == 0) {
      refuse("image {} is {} by {}, which with a padding of {} is smaller than the {} by {} filter",
             item, image.rows, image.width, how.padding, weight[1], weight[2]);
    }
    grids.push_back({output.rows, output.width});
    ++item;
  }
  Operand y{.name = "y",
            .role = Role::ragged,
            .dtype = problem.dtype(),
            .shape = {weight[0]},
            .planar = true};
  set_grids(y, std::move(grids));
  problem.outputs = {y};
  // A padded batch is convolved as one canvas, as detection models do.
  problem.computes_padding = true;
}

double conv2d_flops(const Problem& problem, Extent image) {
  const Extent output = Convolution(problem).output_of(image);
  return product_of(2, output.rows, output.width, problem.input("weight").elements());
}

}  // namespace

Convolution::Convolution(const Problem& problem)
    : filter{problem.input("weight").shape[1], problem.input("weight").shape[2]},
      stride(require_whole("stride", problem.param<double>("stride"), 1, kLongestStep)),
      padding(require_whole("padding", problem.param<double>("padding"), 0, kLongestStep)) {}

Extent Convolution::output_of(Extent image) const {
  const auto places = [&](int64_t side, int64_t taps) {
    const int64_t spare = side + 2 * padding - taps;
    return spare < 0 ? 0 : spare / stride + 1;
  };
  return {places(image.rows, filter.rows), places(image.width, filter.width)};
}

namespace ops {

Op conv2d() {
  return {
      .name = "conv2d",
      .summary = "each image convolved with shared filters, within its own edges",
      .inputs = {{"image"}, {"weight"}, {.name = "bias", .optional = true}},
      .defaults = {{"stride", 1.0}, {"padding", 0.0}},
      .shape_rule = conv2d_rule,
      .item_flops = conv2d_flops,
      .has_weights = true,
  };
}

}  // namespace ops
}  // namespace jagbench
