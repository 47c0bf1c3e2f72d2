#include "suites/cases/shape.h"

#include <fmt/core.h>

#include "impl/core/random.h"
#include "suites/reference/definitions.h"

namespace jagbench {

std::string name_ending_of(const Variant& variant) {
  return variant.name.empty() ? "" : ", " + variant.name;
}

GeneratedCase case_of(const Reference& reference, const Variant& variant, const Shape& shape,
                      InputSpec input_spec) {
  input_spec.op = reference.name;
  input_spec.variant = variant.name;
  input_spec.lengths = Lengths(shape.lengths);
  input_spec.dim = round_up(shape.dim, variant.sizes.dim_step);
  if (shape.widths) input_spec.widths = Lengths(*shape.widths);
  if (variant.sizes.case_axes) {
    input_spec.size_axes = variant.sizes.case_axes(shape.dim, input_spec.size_axes);
    if (variant.sizes.second_batch && !shape.widths)
      input_spec.widths = references::backwards(input_spec.lengths);
  }
  input_spec.pattern = shape.pattern;
  input_spec.seed ^= stable_hash(shape.name);
  return {fmt::format("{} {} {}: {}{}", reference.name, name_of(input_spec.dtype),
                      name_of(input_spec.pass), shape.name, name_ending_of(variant)),
          std::move(input_spec)};
}

}  // namespace jagbench
