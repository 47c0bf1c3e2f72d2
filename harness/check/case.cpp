#include "harness/check/case.h"

#include <array>

#include "harness/check/differences.h"
#include "harness/check/subject.h"
#include "impl/kernels/card.h"
#include "suites/cases/random.h"

namespace jagbench {
namespace {

/// As every byte of an element, a huge finite number in each float type. It shows the leaks that a
/// NaN does not, such as into a maximum that drops NaN.
constexpr int kHugeByte = 0x7b;

Context strict_context(const Problem& problem, const Trial& trial) {
  // Even a tiny launch is shared among all threads, unless a loop would make a thousand of them.
  const bool few_items = problem.batch() <= 64;
  // The simulator knows each allocation's exact bounds, which guards would blur.
  return {.allocator = Allocator({.poison = true,
                                  .guards = trial.device != Device::cuda_sim,
                                  .card = card_if_any(trial.device)}),
          .threads = {trial.threads, few_items ? 1.0 : 200.0,
                      trial.threads == 2 ? std::optional<int64_t>(0) : std::nullopt},
          .padding_byte = static_cast<int>(trial.layout) % 2 == 0 ? kPoisonByte : kHugeByte,
          .split_finely = trial.threads > 1};
}

Values other_values(const Problem& problem, const Values& inputs) {
  Values values;
  for (const Operand& operand : problem.inputs) {
    const Value& value =
        values.emplace_back(present(operand, &get_named(inputs, operand.name, "input"),
                                    Layout::contiguous, default_allocator()));
    // Dense indices give the problem its shape.
    const bool fixed = operand.dtype == DType::i64 && !operand.is_ragged();
    for (int64_t i = 0; !fixed && i < value.tensor_count(); ++i) {
      std::vector<double> elements = value.tensor(i).to_doubles();
      if (is_float(operand.dtype)) {
        for (double& element : elements) element = 0.25 - element / 2;
      } else {
        std::ranges::reverse(elements);
      }
      value.tensor(i).assign(elements);
    }
  }
  return values;
}

Assessment assess_trial(const Case& test, const Problem& problem, const Backend& backend,
                        const Trial& trial, Accuracy least) {
  const Question& first =
      trial.layout == Layout::expanded ? test.expanded.value() : test.given.value();
  try {
    Subject subject(backend, problem, strict_context(problem, trial), Timing::op, trial.layout,
                    first.inputs);
    Assessment assessment = subject.checked_call(first.inputs, first.expectation, least);
    // One list and one packed layout are enough to catch a backend that keeps a result.
    if (assessment.fault || !test.renewed ||
        (trial.layout != Layout::contiguous && trial.layout != Layout::transposed))
      return assessment;
    subject.replace_inputs(test.renewed->inputs);
    assessment.add(subject.checked_call(test.renewed->inputs, test.renewed->expectation, least));
    if (assessment.fault)
      assessment.fault = "on a second call, with new values, " + *assessment.fault;
    return assessment;
  } catch (const DeviceFault&) {
    throw;
  } catch (const Unsupported&) {
    throw;
  } catch (const std::exception& error) {
    return {fmt::format("threw: {}", error.what())};
  }
}

}  // namespace

Case make_case(const Catalog& catalog, const Problem& problem, Values inputs, Terms terms) {
  const auto question = [&](Values values, Terms known) {
    Expectation expectation(problem, catalog.reference(problem.op->name), values, known);
    return Question{std::move(values), std::move(expectation)};
  };
  Case test;
  test.problem = problem;
  test.renewed = question(other_values(problem, inputs), terms);
  test.expanded = question(repeated(inputs), Terms::any);
  test.given = question(std::move(inputs), terms);
  return test;
}

Case make_case(const Catalog& catalog, const Recipe& recipe, Judge judge) {
  const Reference& reference = catalog.reference(recipe.op);
  const Problem problem = problem_of(recipe, catalog.op(recipe.op), reference);
  const Values inputs = make_inputs(recipe, problem, reference);
  const Terms terms = recipe.pattern == "ordinary" ? Terms::random : Terms::any;
  Case test;
  if (judge == Judge::sample) {
    test.problem = problem;
    test.given = {inputs, {problem, reference, inputs, terms, kOracleBudget, recipe.seed}};
    return test;
  }
  test = make_case(catalog, problem, inputs, terms);
  if (judge == Judge::differences)
    test.given->expectation.replace_values(gradients_by_differences(problem, reference, inputs),
                                           kDifferenceError);
  return test;
}

std::vector<Trial> all_trials(const std::vector<Layout>& layouts, const std::vector<int>& threads,
                              Device device) {
  std::vector<Trial> trials;
  // One thread, the usual split in two, and more threads than most cases have items.
  const std::vector usual = is_card(device) ? std::vector{1, 2} : std::vector{1, 2, 7};
  for (const int count : threads.empty() ? usual : threads) {
    for (size_t index = 0; index < layout_names().size(); ++index) {
      const auto layout = static_cast<Layout>(index);
      if (layouts.empty() || std::ranges::count(layouts, layout) > 0)
        trials.push_back({layout, count, device});
    }
  }
  return trials;
}

std::vector<Trial> rotating_trials(const std::string& name, Device device) {
  if (is_card(device)) {
    constexpr std::array kLists{Layout::contiguous, Layout::strided, Layout::contiguous,
                                Layout::expanded};
    constexpr std::array kPacked{Layout::packed, Layout::holes, Layout::offset, Layout::transposed};
    Random random(0, name);
    const auto threads = static_cast<int>(1 + random.below(2));
    return {{kLists[random.next() % kLists.size()], threads, device},
            {kPacked[random.next() % kPacked.size()], 3 - threads, device}};
  }
  // Waking threads is most of a small trial's time, so most layouts get one.
  constexpr std::array kCounts{1, 2, 1, 7, 1, 2, 1};
  const uint64_t turn = stable_hash(name) % kCounts.size();
  std::vector<Trial> trials = all_trials();
  std::erase_if(trials, [&](const Trial& trial) {
    return trial.threads != kCounts[(static_cast<size_t>(trial.layout) + turn) % kCounts.size()];
  });
  return trials;
}

const std::vector<std::string>& outcome_names() {
  static const std::vector<std::string> names{"passed", "failed", "unsupported"};
  return names;
}

Verdict try_case(const Case& test, const Backend& backend, const std::vector<Trial>& trials,
                 Accuracy least) {
  if (test.expect_error) {
    const Op* op = test.problem ? test.problem->op : nullptr;
    const bool refused =
        op == nullptr || (op->why_unsupported && op->why_unsupported(*test.problem));
    return refused ? Verdict{} : Verdict{Outcome::failed, "the inputs were not refused"};
  }
  Problem problem = *test.problem;
  problem.device = trials.at(0).device;
  if (auto reason = backend.why_unsupported(problem)) return {Outcome::unsupported, *reason};
  Verdict verdict{Outcome::unsupported};
  for (const Trial& trial : trials) {
    try {
      const Assessment assessment = assess_trial(test, problem, backend, trial, least);
      if (assessment.fault) return {Outcome::failed, *assessment.fault, trial};
      verdict.outcome = Outcome::passed;
      verdict.accuracy = std::min(verdict.accuracy, assessment.accuracy);
      verdict.error_ulps = std::max(verdict.error_ulps, assessment.error_ulps);
    } catch (const Unsupported& refusal) {
      if (verdict.reason.empty())
        verdict.reason = fmt::format("layout {}: {}", name_of(trial.layout), refusal.what());
    }
  }
  return verdict;
}

}  // namespace jagbench
