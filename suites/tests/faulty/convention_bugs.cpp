// Sound kernels that follow another convention than the op's, planted as a change of parameters.
#include "impl/core/named.h"
#include "suites/tests/faulty/bugs.h"

namespace jagbench::faulty {
namespace {

Bug misread(const char* name, const char* op, Pass pass, void (*change)(Params&)) {
  return {name, op, pass, [=](bool present) {
            Backend backend = get_named(builtin_backends(), "foreach", "backend");
            backend.name = name;
            backend.start = [=, start = backend.start](Problem problem, const Context& context) {
              if (present && problem.op->name == op) change(problem.params);
              return start(problem, context);
            };
            return backend;
          }};
}

double& number(Params& params, const char* name) { return std::get<double>(params.at(name)); }

}  // namespace

std::vector<Bug> convention_bugs() {
  return {
      misread("adamw-counts-from-zero", "adamw", Pass::forward,
              [](Params& p) { ++number(p, "step"); }),
      misread("adamw-without-decay", "adamw", Pass::forward,
              [](Params& p) { number(p, "weight_decay") = 0; }),
      misread("antialias-ignored", "resize", Pass::forward,
              [](Params& p) { p["antialias"] = false; }),
      misread("crop-of-a-larger-image", "preprocess", Pass::forward,
              [](Params& p) { ++number(p, "short"); }),
      misread("ignore-index-fixed", "cross_entropy", Pass::forward,
              [](Params& p) { number(p, "ignore_index") = -100; }),
      misread("bag-gradient-not-averaged", "embedding_bag", Pass::backward,
              [](Params& p) { p["mode"] = std::string("sum"); }),
      misread("attention-gradient-not-causal", "attention", Pass::backward,
              [](Params& p) { p["causal"] = false; }),
      misread("attention-gradient-without-window", "attention", Pass::backward,
              [](Params& p) { p["window"] = std::monostate(); }),
      misread("attention-gradient-window-one-too-wide", "attention", Pass::backward,
              [](Params& p) {
                if (auto* window = std::get_if<double>(&p["window"])) ++*window;
              }),
      misread("paged-always-causal", "paged_attention", Pass::forward,
              [](Params& p) { p["causal"] = true; }),
      misread("decoder-theta-fixed", "decoder_layer", Pass::forward,
              [](Params& p) { number(p, "theta") = 10000; }),
      misread("decoder-eps-fixed", "decoder_layer", Pass::forward,
              [](Params& p) { number(p, "eps") = 1e-6; }),
  };
}

}  // namespace jagbench::faulty
