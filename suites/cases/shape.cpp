#include "suites/cases/shape.h"

#include <fmt/core.h>

#include "suites/cases/random.h"

namespace jagbench {

GeneratedCase case_of(const Reference& reference, const Variant& variant, const Shape& shape,
                      Recipe recipe) {
  recipe.op = reference.name;
  recipe.variant = variant.name;
  recipe.lengths = Lengths(shape.lengths);
  recipe.dim = shape.dim;
  if (shape.across) recipe.across = Lengths(*shape.across);
  recipe.pattern = shape.pattern;
  recipe.seed ^= stable_hash(shape.name);
  return {
      fmt::format("{} {} {}: {}{}{}", reference.name, name_of(recipe.dtype), name_of(recipe.pass),
                  shape.name, variant.name.empty() ? "" : ", ", variant.name),
      std::move(recipe)};
}

}  // namespace jagbench
