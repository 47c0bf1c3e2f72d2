// The bounds must catch bugs, and they must also admit the formulas as people write them.
#include "harness/worker/check/case.h"
#include "suites/tests/faulty/bugs.h"
#include "suites/tests/support.h"

namespace jagbench::faulty {
namespace {

/// Tries the generated cases, short of those of real size, in one layout.
void expect_admitted(const Bug& bug, bool present, DType dtype, Pass pass, Accuracy least) {
  const Catalog catalog;
  const Backend backend = bug.make(present);
  for (const GeneratedCase& generated :
       generated_cases(catalog.op(bug.op), catalog.reference(bug.op), dtype, pass, 0)) {
    if (generated.has_one_layout() || generated.judge == Judge::many_calls) continue;
    const Verdict verdict = try_case(make_case(catalog, generated.input_spec, generated.judge),
                                     backend, {{Layout::packed, 1}}, least);
    EXPECT_EQ(verdict.outcome, Outcome::passed) << generated.name << ": " << verdict.reason;
  }
}

TEST(LayerBounds, AdmitAnglesInF32AsTightInEveryDtype) {
  const std::vector<Bug> bugs = layer_bugs();
  for (const DType dtype : {DType::f64, DType::f32, DType::bf16, DType::f16}) {
    for (const Pass pass : {Pass::forward, Pass::backward})
      expect_admitted(get_named(bugs, "rope-theta-fixed", "bug"), false, dtype, pass,
                      Accuracy::tight);
  }
}

TEST(LayerBounds, AdmitEachStepInBf16AsOrdinary) {
  int tried = 0;
  for (const Bug& bug : layer_bugs()) {
    if (bug.least != Accuracy::tight) continue;
    expect_admitted(bug, true, DType::bf16, bug.pass, Accuracy::ordinary);
    ++tried;
  }
  EXPECT_EQ(tried, 6);
}

TEST(StagedBounds, AdmitEveryStageRoundedToTheDtypeAsTight) {
  const std::vector<Bug> bugs = decoder_bugs();
  for (const char* name : {"expert-gates-by-gelu", "decoder-not-causal"}) {
    for (const DType dtype : {DType::f64, DType::f32, DType::bf16, DType::f16})
      expect_admitted(get_named(bugs, name, "bug"), false, dtype, Pass::forward, Accuracy::tight);
  }
}

}  // namespace
}  // namespace jagbench::faulty
