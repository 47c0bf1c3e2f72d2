#include "suites/cases/logits.h"

#include <fmt/core.h>

#include "suites/cases/patterns.h"
#include "suites/cases/shape.h"

namespace jagbench {
namespace {

Shape masked_rows(int64_t rows, int64_t dim) {
  return {fmt::format("runs of -inf in {} rows", rows), {rows, 130}, dim, "masked runs"};
}

Shape masked_columns(int64_t dim) {
  return {fmt::format("runs of -inf in {} columns", dim), {kMaskedLines, 2}, dim, "masked runs"};
}

std::vector<Shape> masked_shapes(const Op& op, const Reference& reference, const Variant& variant,
                                 Device device) {
  // A plug-in's op may be a softmax along either dim. Its items stay short, because in another op,
  // such as a rotation, rounding at a late position could decide the sign of an infinity.
  if (!op.plugin.empty()) {
    if (variant.inputs({.dim = kMaskedLines}).front().shape != Dims{kMaskedLines}) return {};
    return {masked_rows(past(128), kMaskedLines), masked_columns(past(4096) + 1)};
  }
  // The longer run covers whole tiles of up to 16,384, at the start of a line.
  const int64_t longer = past(device == Device::cuda_sim ? 1024 : 16384) + 1;
  if (reference.softmax == Softmax::over_rows)
    return {masked_rows(past(256), 64), masked_rows(longer, kMaskedLines)};
  if (reference.softmax == Softmax::over_columns)
    return {masked_columns(past(256)), masked_columns(longer)};
  return {};
}

std::vector<Shape> low_shapes(const Reference& reference, const InputSpec& base) {
  if (reference.softmax == Softmax::none) return {};
  const bool scores = reference.softmax == Softmax::of_scores;
  std::vector<std::string> levels{"logits below -5e4", "logits below -1e9", "logits below -1e30"};
  if (scores) levels = {"scores below -1e5", "scores below -1e9", "scores below -1e30"};
  // The inputs of the deeper levels do not fit f16.
  if (base.dtype == DType::f16) levels.resize(scores ? 2 : 1);
  // At the deeper levels the scores' rounding leaves nothing to ask of attention's gradients.
  const bool gradients = scores && base.pass != Pass::forward;
  if (gradients) levels.resize(1);
  std::vector<Shape> shapes;
  for (const std::string& level : levels) {
    // No length is a whole number of tiles, since a tile's spare lanes get the stand-in too.
    shapes.push_back({level, {5, 70, 1}, scores ? 4 : 5, level});
    if (!gradients) shapes.push_back({level + " at width 64", {5, 21}, 64, level});
  }
  return shapes;
}

}  // namespace

std::vector<GeneratedCase> logit_cases(const Op& op, const Reference& reference,
                                       const Variant& variant, const InputSpec& base) {
  std::vector<GeneratedCase> cases;
  for (const Shape& shape : masked_shapes(op, reference, variant, base.device)) {
    GeneratedCase& test = cases.emplace_back(case_of(reference, variant, shape, base));
    if (test.input_spec.lengths.total() * shape.dim > 30'000) test.judge = Judge::one_call;
  }
  InputSpec low = base;
  // A negative scale would make the scores high.
  if (const auto scale = variant.params.find("scale");
      reference.softmax == Softmax::of_scores && scale != variant.params.end())
    low.params["scale"] = std::abs(std::get<double>(scale->second));
  for (const Shape& shape : low_shapes(reference, base))
    cases.push_back(case_of(reference, variant, shape, low));
  return cases;
}

}  // namespace jagbench
