#include "harness/supervisor/regression/case_comparison.h"

#include <map>

#include "harness/model/spec.h"
#include "harness/supervisor/check/replay.h"
#include "harness/supervisor/workers/plugin_usage.h"

namespace jagbench {
namespace {

/// A case's name, its device, its weights and a backend, which are the same in both versions'
/// suites.
using CaseKey = std::tuple<std::string, Device, Weights, std::string>;

CaseKey key_of(const SuiteCase& test, const std::string& backend) {
  return {test.stored.name, test.device, test.weights, backend};
}

/// Whether a grid has the case's op, dtype, pass and device for the backend. The device and the
/// weights apart, an axis that was not given rules nothing out, and neither do sizes and
/// parameters.
bool is_gated(const Catalog& catalog, const Spec& spec, const SuiteCase& test,
              const std::string& backend) {
  Axes axes;
  axes.op = test.stored.op;
  axes.backend = backend;
  axes.device = test.device;
  axes.dtype = parse_dtype(test.stored.dtype);
  axes.pass = parse_pass(test.stored.pass);
  const Op& op = catalog.op(axes.op);
  if (op.has_weights) axes.weights = test.weights;
  const std::set of_cases{&axis_of(&Axes::op),     &axis_of(&Axes::backend),
                          &axis_of(&Axes::device), &axis_of(&Axes::dtype),
                          &axis_of(&Axes::pass),   &axis_of(&Axes::weights)};
  const auto has_case = [&](Grid grid) {
    if (can_be_constant(op, axes.pass) && !weights_in({grid}).contains(test.weights)) return false;
    grid.lists.erase(&axis_of(&Axes::weights));
    grid.given.insert(&axis_of(&Axes::device));
    std::erase_if(grid.lists, [&](const auto& list) {
      return !of_cases.contains(list.first) || !grid.given.contains(list.first);
    });
    return grid.contains(axes);
  };
  const auto excludes_case = [&](const Grid& rule) {
    return std::ranges::includes(of_cases, rule.given) && rule.contains(axes);
  };
  return std::ranges::any_of(spec.grids, has_case) &&
         std::ranges::none_of(spec.exclusions, excludes_case);
}

SuiteRequest request_for_gate(const Catalog& catalog, const Spec& spec) {
  SuiteRequest request;
  request.devices.clear();
  request.weights = weights_in(spec.grids);
  request.seed = spec.seeds().front();
  request.timeout_seconds = spec.settings.timeout;
  request.accuracy = spec.settings.accuracy;
  // The base may crash on some cases too, and a regression behind those must still be found.
  request.expects_crashes = true;
  for (const Backend& backend : catalog.backends) {
    if (is_users(backend.plugin)) request.backends.push_back(backend.name);
  }
  for (const Grid& grid : spec.grids) {
    for (const Device device : grid.values(&Axes::device)) {
      if (std::ranges::count(request.devices, device) == 0) request.devices.push_back(device);
    }
  }
  return request;
}

/// Runs the pairs of a case and a backend that `request` wants, and calls `visit` with each
/// verdict.
template <class Visit>
void for_each_verdict(const Catalog& catalog, const SuiteRequest& request,
                      const SuiteObserver& observer, const Visit& visit) {
  // To run_suite, no backend would mean all of them.
  if (request.backends.empty()) return;
  const Suite suite = run_suite(catalog, request, observer);
  for (const SuiteCase& test : suite.cases) {
    for (size_t index = 0; index < suite.backends.size(); ++index) {
      const std::string& backend = suite.backends[index];
      if (request.wanted(test, backend)) visit(test, backend, test.verdicts[index]);
    }
  }
}

std::string case_outcome_of(const std::optional<Verdict>& side) {
  if (!side) return "absent";
  return name_of(side->outcome);
}

}  // namespace

std::string CaseChange::remark() const {
  const std::string reason = next ? ": " + next->reason.substr(0, next->reason.find('\n')) : "";
  if (!fails_gate()) return "failed in both versions" + reason;
  return fmt::format("{} in the base, and {} now{}", case_outcome_of(base), case_outcome_of(next),
                     reason);
}

size_t CaseComparison::failed() const {
  return static_cast<size_t>(std::ranges::count_if(changes, &CaseChange::fails_gate));
}

CaseComparison compare_cases(const PluginVersions& versions, const Spec& spec,
                             const std::string& program, PluginUsage& usage,
                             const SuiteObserver& observer) {
  CaseComparison comparison;
  std::vector<CaseChange>& changes = comparison.changes;
  std::map<CaseKey, Verdict> next_verdicts;
  std::map<CaseKey, size_t> change_positions;

  SuiteRequest request = request_for_gate(versions.next, spec);
  request.wanted = std::bind_front(is_gated, std::cref(versions.next), std::cref(spec));
  const auto note_next = [&](const SuiteCase& test, const std::string& backend,
                             const Verdict& verdict) {
    next_verdicts[key_of(test, backend)] = verdict;
    if (verdict.outcome == Outcome::unsupported)
      return usage.note_not_run(backend, test.stored.op, verdict.reason);
    usage.note_ran(backend, test.stored.op);
    if (verdict.outcome == Outcome::passed) {
      ++comparison.passed;
      return;
    }
    change_positions[key_of(test, backend)] = changes.size();
    changes.push_back({test.stored, test.device, test.weights, backend,
                       versions.differ() ? std::nullopt : std::optional(verdict), verdict,
                       replay_command(versions.next, request, test, backend, verdict, program)});
  };
  for_each_verdict(versions.next, request, observer, note_next);
  if (!versions.differ()) return comparison;

  const auto next_verdict = [&](const SuiteCase& test, const std::string& backend) {
    const auto found = next_verdicts.find(key_of(test, backend));
    return found != next_verdicts.end() ? std::optional(found->second) : std::nullopt;
  };
  request = request_for_gate(versions.base, spec);
  request.wanted = [&](const SuiteCase& test, const std::string& backend) {
    const std::optional<Verdict> next = next_verdict(test, backend);
    return next ? next->outcome != Outcome::passed : is_gated(versions.base, spec, test, backend);
  };
  const auto note_base = [&](const SuiteCase& test, const std::string& backend,
                             const Verdict& verdict) {
    if (const auto failed = change_positions.find(key_of(test, backend));
        failed != change_positions.end()) {
      changes[failed->second].base = verdict;
    } else if (verdict.outcome == Outcome::passed) {
      // Where the new version lacks the backend or the op, only the base can show the case.
      const std::optional<Verdict> next = next_verdict(test, backend);
      changes.push_back({test.stored, test.device, test.weights, backend, verdict, next,
                         replay_command(next ? versions.next : versions.base, request, test,
                                        backend, verdict, program)});
    }
  };
  for_each_verdict(versions.base, request, observer, note_base);
  return comparison;
}

}  // namespace jagbench
