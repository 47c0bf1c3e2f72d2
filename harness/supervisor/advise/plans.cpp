#include "harness/supervisor/advise/plans.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <utility>

#include <tuple>
#include "harness/supervisor/advise/thinning.h"
#include "impl/core/dims.h"
#include "impl/core/error.h"

namespace jagbench::advise {
namespace {

/// Every sampler runs over this many at most, which takes about a second in all.
constexpr int64_t kMostItemsSampled = 65'536;
/// An epoch is cut into about this many parts of equal cost, each of which one batch stands for.
constexpr double kStrata = 16;

/// Powers of two from `least`, up to the first that reaches `most`.
std::vector<int64_t> doublings(int64_t least, int64_t most) {
  std::vector<int64_t> sizes{static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least)))};
  while (sizes.back() < most) sizes.push_back(2 * sizes.back());
  return sizes;
}

std::vector<Sampling> samplings_for(const Question& question, const BatchSizes& sizes,
                                    int64_t most_items) {
  const int64_t most = std::min(most_items, ceil_div(sizes.count(), question.ranks));
  const int64_t mean = ceil_div(sizes.total(), sizes.count());
  std::vector<int64_t> counts = question.counts;
  if (counts.empty()) {
    counts = doublings(1, most);
    if (std::ranges::count(counts, question.batch) == 0) counts.push_back(question.batch);
  }
  const std::vector<int64_t> budgets =
      question.budgets.empty() ? doublings(mean, mean * most) : question.budgets;
  std::vector<Sampling> samplings;
  for (size_t index = 0; index < sampler_names().size(); ++index) {
    const auto sampler = static_cast<Sampler>(index);
    // Where a shuffle is allowed, the order that a file happens to have is not worth keeping.
    const bool is_usual = respects(sampler, question.order) &&
                          (sampler != Sampler::sequential || question.order == Order::given);
    if (question.samplers.empty() ? !is_usual : std::ranges::count(question.samplers, sampler) == 0)
      continue;
    for (const int64_t size : takes_tokens(sampler) ? budgets : counts) {
      // With one rank, all samplers make the same batches of one item.
      const bool repeats = size == 1 && question.ranks == 1 && question.samplers.empty() &&
                           sampler != question.usual().sampler && !takes_tokens(sampler);
      if (!repeats)
        samplings.push_back({sampler, size, question.order, question.ranks, question.seed});
    }
  }
  return samplings;
}

Batches batches_of(const ThinnedData& thinned, const Sampling& sampling) {
  const std::vector<int64_t> sizes = thinned.sizes.item_sizes();
  Batches all;
  for (int64_t first = 0; first < std::ssize(sizes); first += thinned.items_a_part) {
    for (std::vector<int64_t>& batch : make_batches(
             {sizes.begin() + first, sizes.begin() + first + thinned.items_a_part}, sampling)) {
      for (int64_t& item : batch) item += first;
      all.push_back(std::move(batch));
    }
  }
  return all;
}

/// The batches of one sampling, before any backend is chosen.
class SampledEpoch {
 public:
  SampledEpoch(const Dataset& dataset, const ThinnedData& thinned, const Sampling& sampling)
      : sizes_(thinned.sizes),
        ranks_(static_cast<size_t>(sampling.ranks)),
        batches_(batches_of(thinned, sampling)),
        weights_(batches_.size() / ranks_, HUGE_VAL) {
    works_.reserve(batches_.size());
    for (size_t batch = 0; batch < batches_.size(); ++batch) {
      works_.push_back(work_in(sizes_.picked(batches_[batch]), BatchLayout::packed, {}, 1));
      // A step with a rare item is as rare as that item.
      for (const int64_t item : batches_[batch]) {
        double& weight = weights_[batch / ranks_];
        weight = std::min(weight, static_cast<double>(thinned.weights[static_cast<size_t>(item)]));
      }
    }
    // The commonest steps make up the count of items.
    const double heaviest = std::ranges::max(weights_);
    double in_common = 0;
    double in_rare = 0;
    for (size_t batch = 0; batch < batches_.size(); ++batch) {
      const double weight = weights_[batch / ranks_];
      (weight == heaviest ? in_common : in_rare) += weight * works_[batch].items;
    }
    std::ranges::replace(
        weights_, heaviest,
        heaviest * std::max(static_cast<double>(dataset.size()) - in_rare, 1.0) / in_common);
  }

  double steps() const { return std::reduce(weights_.begin(), weights_.end()); }

  /// A few batches that cost what the epoch does. A step that costs much stands for itself alone.
  std::vector<PlanBatch> representatives(const UnitCosts& costs, bool padded) const {
    struct Step {
      double cost;
      double weight;
      size_t slowest;
    };
    std::vector<Step> steps;
    double total = 0;
    for (size_t batch = 0; batch < batches_.size(); ++batch) {
      BatchWork work = works_[batch];
      if (padded) std::tie(work.rows, work.pairs) = std::pair(work.padded_rows, work.padded_pairs);
      const Step step{costs.of(work), weights_[batch / ranks_], batch};
      if (batch % ranks_ == 0) steps.push_back(step);
      if (step.cost > steps.back().cost) steps.back() = step;
      if ((batch + 1) % ranks_ == 0) total += step.weight * steps.back().cost;
    }
    std::ranges::stable_sort(steps, std::greater(), &Step::cost);
    std::vector<PlanBatch> chosen;
    for (auto first = steps.begin(), last = first; first != steps.end(); first = last) {
      double cost = 0;
      double weight = 0;
      // Batches of very unlike costs also differ in their rates.
      for (; last != steps.end() && cost < total / kStrata && 8 * last->cost > first->cost;
           ++last) {
        cost += last->weight * last->cost;
        weight += last->weight;
      }
      const Step& nearest = *std::ranges::min_element(
          first, last, {}, [&](const Step& step) { return std::abs(step.cost - cost / weight); });
      chosen.push_back({sizes_.picked(batches_[nearest.slowest]), {}, cost / nearest.cost});
    }
    return chosen;
  }

  /// Those with the most of each kind of work that takes memory.
  std::vector<PlanBatch> largest() const {
    std::set<ptrdiff_t> found;
    for (const auto amount : {&BatchWork::items, &BatchWork::longest, &BatchWork::rows,
                              &BatchWork::pairs, &BatchWork::padded_rows, &BatchWork::padded_pairs})
      found.insert(std::ranges::max_element(works_, {}, amount) - works_.begin());
    std::vector<PlanBatch> chosen;

    chosen.reserve(found.size());
    for (const ptrdiff_t batch : found)
      chosen.push_back({sizes_.picked(batches_[static_cast<size_t>(batch)]), {}});
    return chosen;
  }

 private:
  BatchSizes sizes_;
  size_t ranks_;
  Batches batches_;
  /// By step.
  std::vector<double> weights_;
  std::vector<BatchWork> works_;
};

}  // namespace

double BatchingPlan::fill() const {
  double real = 0;
  double computed = 0;
  for (const PlanBatch& batch : batches) {
    real += batch.weight * batch.work.real_rows;
    computed += batch.weight * batch.work.rows;
  }
  return real / computed;
}

std::vector<BatchingPlan> plans_for(const Question& question, const Subject& subject,
                                    const Dataset& dataset) {
  Thinner thinner(dataset, std::max(kMostItemsSampled, 16 * question.batch * question.ranks));
  std::vector<Sampling> samplings =
      samplings_for(question, thinner.items().sizes, subject.most_items);
  const size_t offered = samplings.size();
  for (const Sampling& sampling : {question.usual(), question.sorted()}) {
    if (std::ranges::count(samplings, sampling) == 0) samplings.push_back(sampling);
  }

  std::vector<BatchingPlan> plans;
  for (size_t index = 0; index < samplings.size(); ++index) {
    const Sampling& sampling = samplings[index];
    std::optional<SampledEpoch> epoch;
    try {
      epoch.emplace(dataset, thinner.for_sampling(sampling), sampling);
    } catch (const InputError&) {
      // Its batches are too small to share among the ranks.
      if (sampling == question.usual()) throw;
      continue;
    }
    const std::vector<PlanBatch> padded = epoch->representatives(subject.nanoseconds, true);
    const std::vector<PlanBatch> unpadded = epoch->representatives(subject.nanoseconds, false);
    // Some shuffle brings the largest items together.
    const bool by_chance =
        !takes_tokens(sampling.sampler) && sampling.sampler != Sampler::sequential;
    const std::vector<PlanBatch> worst =
        by_chance
            ? std::vector<PlanBatch>{{dataset.worst(std::min(sampling.size, dataset.size())), {}}}
            : epoch->largest();
    for (size_t candidate = 0; candidate < subject.candidates.size(); ++candidate) {
      const BatchLayout layout = subject.candidates[candidate].layout;
      BatchingPlan& plan = plans.emplace_back(
          BatchingPlan{sampling, candidate, index < offered, epoch->steps(),
                       layout == BatchLayout::padded ? padded : unpadded, worst});
      for (auto* batches : {&plan.batches, &plan.worst}) {
        for (PlanBatch& batch : *batches) batch.work = subject.work_of(batch.sizes, candidate);
      }
    }
  }
  return plans;
}

}  // namespace jagbench::advise
