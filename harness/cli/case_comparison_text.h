#pragma once

#include <string>
#include <vector>

#include "harness/model/text/json_fwd.h"
#include "harness/supervisor/regression/case_comparison.h"
#include "harness/supervisor/results/junit.h"

// What a gate's outputs say of a plug-in's conformance cases.
namespace jagbench {

/// The case and the backend, with any GPU that it ran on.
std::string case_label(const CaseChange& change);
/// At most `most` changes, those that fail the gate first. One bug fails many cases, so the first
/// of each backend, op and pass comes before the second of any.
std::vector<const CaseChange*> notable_cases(const CaseComparison& cases, size_t most);

/// As in "cases: 120 passed, 3 failed".
std::string cases_tally(const CaseComparison& cases);
/// For a terminal: the notable changes, each with its replay command.
std::string cases_text(const CaseComparison& cases);
Json cases_json(const CaseComparison& cases);
/// A test for each change, and one for all the cases that passed.
std::vector<JUnitCase> cases_junit(const CaseComparison& cases);

}  // namespace jagbench
