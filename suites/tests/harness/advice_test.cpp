#include <gmock/gmock.h>
#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/advise/advice.h"
#include "harness/supervisor/advise/search.h"
#include "harness/supervisor/advise/survey.h"
#include "impl/core/error.h"
#include "impl/core/named.h"
#include "impl/core/random.h"

namespace jagbench::advise {
namespace {

using testing::HasSubstr;

class SimulatedClock final : public TimeBudget {
 public:
  using TimeBudget::TimeBudget;
  double spent() const override { return seconds; }

  double seconds = 0;
};

/// A machine whose costs are known, and are not of the form or near the rates that the model starts
/// from. Each timing is off by up to 8%.
class SimulatedRunner final : public BatchRunner {
 public:
  SimulatedRunner(SimulatedClock& clock, int64_t memory_limit) : clock_(clock) {
    subject_ = {.candidates = {{"padded", BatchLayout::padded, true},
                               {"loop", BatchLayout::per_item, true},
                               {"jagged", BatchLayout::packed, true}},
                .nanoseconds = {5000, 500, 250, 100, 200, 10},
                .bytes = {.call = 1, .row = 4096},
                .memory_limit = memory_limit,
                .most_items = 256,
                .calls_to_check = 3,
                .most_items_checked = 64};
  }

  double true_ns(const BatchSizes& batch, const std::string& backend) const {
    const BatchWork work =
        work_in(batch, get_named(subject_.candidates, backend, "").layout, {}, 1);
    const double beyond_cache = backend != "loop" && work.rows > 3000 ? 2.2 : 1;
    const double copies = backend == "loop" ? 0 : 150 * work.real_rows;
    return 2e4 * work.launches + 100 * work.items + beyond_cache * (copies + 500 * work.rows) +
           4 * work.pairs;
  }

  const Subject& subject() const override { return subject_; }

  std::vector<Cell> check(const BatchSizes& batch, bool /*is_shortened*/) override {
    std::vector<Cell> cells;
    cells.reserve(subject_.candidates.size());
    for (const Candidate& candidate : subject_.candidates)
      cells.push_back(run(batch, candidate.name));
    return cells;
  }

  Cell time(const BatchSizes& batch, const std::string& backend) override {
    timed.push_back(batch);
    if (backend == wrong_when_long && batch.padded_size() > 1000)
      return {backend, Status::wrong, "it overflows"};
    return dry_run(batch, backend) > subject_.memory_limit ? Cell{backend, Status::skipped}
                                                           : run(batch, backend);
  }

  std::optional<int64_t> dry_run(const BatchSizes& batch, const std::string& backend) override {
    return std::llround(subject_.bytes.of(
        work_in(batch, get_named(subject_.candidates, backend, "").layout, {}, 1)));
  }

  std::vector<BatchSizes> timed;
  std::string wrong_when_long;

 private:
  Cell run(const BatchSizes& batch, const std::string& backend) {
    Cell cell{backend, Status::ok};
    cell.samples = {1, {true_ns(batch, backend) * (0.92 + 0.16 * random_.uniform())}};
    clock_.seconds += 0.05 + 1e-9 * cell.samples.nanoseconds.front();
    return cell;
  }

  SimulatedClock& clock_;
  Subject subject_;
  Random random_{0, "noise"};
};

struct Simulation {
  Simulation(const std::vector<int64_t>& lengths, double budget,
             int64_t memory_limit = int64_t{1} << 31)
      : dataset({{Lengths(lengths)}}, true), clock(budget), runner(clock, memory_limit) {}

  Advice advise() {
    Survey survey(runner, dataset, question);
    return advice_from(survey, search(survey, clock, [](const std::string& /*next*/) {}));
  }

  /// Batch by batch.
  double true_epoch_ns(const Advice::Plan& plan) const {
    const Sampling sampling{plan.sampler, plan.batch ? *plan.batch : plan.tokens.value(),
                            question.order, question.ranks};
    const Batches batches = make_batches(dataset.all().item_sizes(), sampling);
    std::map<int64_t, double> steps;
    for (int64_t index = 0; const std::vector<int64_t>& batch : batches) {
      double& slowest = steps[index++ / question.ranks];
      slowest = std::max(slowest, runner.true_ns(dataset.all().picked(batch), plan.backend));
    }
    double total = 0;
    for (const auto& [step, ns] : steps) total += ns;
    return total;
  }

  Dataset dataset;
  SimulatedClock clock;
  SimulatedRunner runner;
  Question question{.batch = 64, .baseline = "padded"};
};

std::vector<int64_t> spread_lengths(int64_t items) {
  Random random(0, "lengths");
  std::vector<int64_t> lengths(static_cast<size_t>(items));
  for (int64_t& length : lengths)
    length = std::llround(std::exp(5 * random.uniform() * random.uniform()));
  return lengths;
}

std::vector<int64_t> with_rare_long(int64_t items, int64_t rare) {
  std::vector<int64_t> lengths(static_cast<size_t>(items), 20'000);
  for (int64_t item = rare; item < items; ++item)
    lengths[static_cast<size_t>(item)] = 90 + item % 21;
  return lengths;
}

TEST(Advice, FindsANearlyBestPlanAndItsEpochWithinTheBudget) {
  for (const int64_t ranks : {1, 4}) {
    Simulation simulation(spread_lengths(600), 5);
    simulation.question.ranks = ranks;
    const Advice advice = simulation.advise();
    double best_ns = HUGE_VAL;
    for (const Advice::Plan& plan : advice.plans)
      best_ns = std::min(best_ns, simulation.true_epoch_ns(plan));
    const double own_ns = simulation.true_epoch_ns(advice.plan.value());
    EXPECT_TRUE(advice.decided);
    EXPECT_EQ(advice.plan, advice.plans.front());
    EXPECT_LT(own_ns, 1.05 * best_ns);
    EXPECT_NEAR(advice.plan->epoch_ns / own_ns, 1, 0.08);
    EXPECT_NEAR(
        advice.baseline_plan.value().epoch_ns / simulation.true_epoch_ns(*advice.baseline_plan), 1,
        0.1);
    EXPECT_THAT(advice.cost_model.error.value(),
                testing::AllOf(testing::Gt(0.01), testing::Lt(0.2)));
    EXPECT_LT(simulation.clock.seconds, 5);
  }
}

TEST(Advice, CountsRareLongItemsInFullAndTimesOnlyWholeItems) {
  Simulation simulation(with_rare_long(2000, 3), 15);
  const Advice advice = simulation.advise();
  EXPECT_NE(advice.backend, "padded");
  EXPECT_FALSE(advice.baseline_plan.value().fits);
  EXPECT_GT(advice.over_baseline.value().speedup, 40);
  EXPECT_NEAR(advice.plan.value().epoch_ns / simulation.true_epoch_ns(*advice.plan), 1, 0.1);
  EXPECT_LT(simulation.clock.seconds, 15);
  for (const BatchSizes& batch : simulation.runner.timed)
    EXPECT_THAT(
        batch.sides[0].values(),
        testing::Each(testing::AnyOf(20'000, testing::AllOf(testing::Ge(90), testing::Le(110)))));
}

TEST(Advice, NamesABudgetThatDecidesWhenItsOwnIsTooSmall) {
  const Advice hurried = Simulation(with_rare_long(2000, 3), 2).advise();
  EXPECT_FALSE(hurried.decided);
  EXPECT_TRUE(hurried.plan.value().extrapolated);
  EXPECT_TRUE(Simulation(with_rare_long(2000, 3), hurried.needed_seconds.value()).advise().decided);
}

TEST(Advice, RefusesABudgetInWhichNoWholeItemCanBeTimed) {
  EXPECT_THAT([] { Simulation(std::vector<int64_t>(64, 100'000), 5).advise(); },
              testing::ThrowsMessage<InputError>(HasSubstr("--budget is too small")));
}

TEST(Advice, OffersOnlyPlansWhoseWorstBatchFits) {
  const std::vector<int64_t> lengths = spread_lengths(600);
  const int64_t longest_bytes = 4096 * std::ranges::max(lengths) + 1;
  const Advice tight = Simulation(lengths, 2, longest_bytes).advise();
  EXPECT_EQ(tight.plan.value().worst_peak_bytes, longest_bytes);
  EXPECT_EQ(Simulation(lengths, 2, longest_bytes - 1).advise().plan, std::nullopt);
}

TEST(Advice, DropsABackendThatGoesWrongOnALaterBatch) {
  std::vector<int64_t> lengths = spread_lengths(300);
  lengths.insert(lengths.end(), 30, 2000);
  Simulation simulation(lengths, 10);
  simulation.runner.wrong_when_long = "loop";
  const Advice advice = simulation.advise();
  ASSERT_EQ(advice.rejected.size(), 1U);
  EXPECT_EQ(std::ranges::count(advice.plans, "loop", &Advice::Plan::backend), 0);
}

void expect_plans_to_stand_for_epochs(Simulation& simulation, double most_error) {
  simulation.question.counts = {64};
  simulation.question.budgets = {4096};
  for (const BatchingPlan& plan :
       plans_for(simulation.question, simulation.runner.subject(), simulation.dataset)) {
    if (!plan.is_offered) continue;
    const std::string& backend = simulation.runner.subject().candidates[plan.candidate].name;
    double ns = 0;
    for (const PlanBatch& batch : plan.batches)
      ns += batch.weight * simulation.runner.true_ns(batch.sizes, backend);
    const Advice::Plan named{.sampler = plan.sampling.sampler,
                             .batch = plan.sampling.size,
                             .tokens = {},
                             .backend = backend};
    EXPECT_NEAR(ns / simulation.true_epoch_ns(named), 1, most_error)
        << name_of(named.sampler) << " on " << backend;
  }
}

TEST(Plans, StandForAWholeEpochOfDataTooLargeToSample) {
  Simulation simulation(with_rare_long(200'000, 5), 1);
  simulation.question.samplers = {Sampler::random, Sampler::packed};
  expect_plans_to_stand_for_epochs(simulation, 0.03);
}

TEST(Plans, KeepALongTailAsThinlySpreadAsItIsOverPools) {
  Random random(0, "tail");
  std::vector<int64_t> lengths(500'000);
  for (int64_t& length : lengths)
    length = std::min<int64_t>(std::llround(20 / std::pow(1 - random.uniform(), 0.5)), 5000);
  Simulation simulation(lengths, 1);
  simulation.question.order = Order::shuffled;
  simulation.question.samplers = {Sampler::grouped, Sampler::token_budget};
  expect_plans_to_stand_for_epochs(simulation, 0.1);
}

}  // namespace

}  // namespace jagbench::advise
