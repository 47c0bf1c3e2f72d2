#include "suites/reference/definitions.h"

#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr TimesDim kUsualFfDim{4};

}  // namespace

Variant references::rows_only(std::string name, Params params) {
  return {std::move(name),
          [](const Sizes& sizes) {
            return std::vector<InputPlan>{{"x", true, {sizes.dim}}};
          },
          std::move(params)};
}

Variant references::two_ragged_dims() {
  return {
      "two ragged dims", [](const Sizes& sizes) {
        std::vector<int64_t> second;
        second.reserve(static_cast<size_t>(sizes.lengths.size()));
        for (int64_t item = 0; item < sizes.lengths.size(); ++item)
          second.push_back(1 + (item + 1) % 3);
        return std::vector<InputPlan>{
            {.name = "x", .ragged = true, .shape = {sizes.dim}, .second_lengths = Lengths(second)}};
      }};
}

Variant references::with_sizes(Variant base, std::string name, NamedSizes preset, Params params) {
  base.name = std::move(name);
  base.params = std::move(params);
  base.sizes.preset = std::move(preset);
  base.inputs = [inputs = std::move(base.inputs), kind = base.sizes](Sizes sizes) {
    for (const SizeAxis& axis : kind.axes) {
      const auto set = kind.preset.find(axis.name);
      if (set != kind.preset.end() && sizes.axes.insert(*set).second && axis.divides_dim)
        sizes.dim *= set->second;
    }
    return inputs(sizes);
  };
  return base;
}

Variant references::without_real_sizes(Variant variant) {
  variant.real_sizes = false;
  return variant;
}

SizeAxis references::heads_axis() {
  return {.name = "heads",
          .help = "For attention, rope and the layers: heads that share the dim (default: 4)",
          .fallback = 4,
          .divides_dim = true,
          .sets_parameter = true};
}

SizeAxis references::kv_heads_axis() {
  return {.name = "kv_heads",
          .help = "For attention and decoder_layer: heads of keys and values (default: as heads)",
          .fallback = "heads"};
}

SizeAxis references::ff_dim_axis() {
  return {
      .name = "ff_dim",
      .help = "For expert_mlp and the layers: the MLP's hidden width (default: 4 times the dim)",
      .fallback = kUsualFfDim,
      .most = int64_t{1} << 32};
}

int64_t references::ff_dim_of(const Sizes& sizes) {
  return sizes.axis("ff_dim", kUsualFfDim.factor * sizes.dim);
}

references::HeadSizes::HeadSizes(const char* op, const Sizes& sizes)
    : heads(sizes.axis("heads")), groups(sizes.axis("kv_heads", heads)), size(sizes.dim / heads) {
  if (sizes.dim % heads != 0) refuse("{}: {} heads do not divide the dim {}", op, heads, sizes.dim);
  if (heads % groups != 0)
    refuse("{}: kv_heads is {}, which does not divide the {} heads", op, groups, heads);
}

Lengths references::backwards(const Lengths& lengths) {
  return Lengths({lengths.values().rbegin(), lengths.values().rend()});
}

Variant references::images(std::string name, std::string input, int64_t channels, Params params,
                           std::vector<DType> dtypes) {
  const auto inputs = [input = std::move(input), channels](const Sizes& sizes) {
    std::vector<int64_t> heights;
    std::vector<int64_t> widths;
    for (int64_t item = 0; item < sizes.lengths.size(); ++item) {
      heights.push_back(std::max<int64_t>(sizes.lengths[item], 1));
      widths.push_back(sizes.widths ? (*sizes.widths)[item]
                                    : std::max<int64_t>(sizes.dim, 1) + item % 3 * 4);
    }
    return std::vector<InputPlan>{{input, true, {channels}, 1, Lengths(heights), Lengths(widths)}};
  };
  const SizeKind kind{.unit = "pixels",
                      .typical_size = int64_t{384} * 512,
                      .item = &ItemKind::images(),
                      .fixed_dim = 3,
                      .usual_dtype = DType::u8};
  return {std::move(name), inputs, std::move(params), kind, std::move(dtypes)};
}

}  // namespace jagbench
