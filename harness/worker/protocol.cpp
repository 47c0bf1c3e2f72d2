#include "harness/worker/protocol.h"

#include "harness/text/json.h"

namespace jagbench {

Json recipe_to_json(const Recipe& recipe) {
  return {{"op", recipe.op},
          {"variant", recipe.variant},
          {"params", params_to_json(recipe.params)},
          {"dtype", name_of(recipe.dtype)},
          {"pass", name_of(recipe.pass)},
          {"lengths", recipe.lengths.values()},
          {"dim", recipe.dim},
          {"pattern", recipe.pattern},
          {"seed", recipe.seed}};
}

Recipe recipe_from_json(const Json& json) {
  return {.op = json.at("op"),
          .variant = json.at("variant"),
          .params = params_from_json(json.at("params")),
          .dtype = parse_dtype(string_of(json.at("dtype"))),
          .pass = parse_pass(string_of(json.at("pass"))),
          .lengths = Lengths(json.at("lengths").get<std::vector<int64_t>>()),
          .dim = json.at("dim"),
          .pattern = json.at("pattern"),
          .seed = json.at("seed")};
}

}  // namespace jagbench
