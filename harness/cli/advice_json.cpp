#include "harness/cli/advice_output.h"

namespace jagbench {

namespace advise {

JAGBENCH_JSON(Advice::Plan, sampler, batch, tokens, backend, epoch_ns, low_ns, high_ns,
              worst_peak_bytes, fits, steps, fill, extrapolated, rank)
JAGBENCH_JSON(Advice::Fit, error, batches)
JAGBENCH_JSON(Advice::Option, backend, time_ns, peak_bytes, measured_time_ns, measured_peak_bytes,
              fits, largest_batch, largest_worst_batch)
JAGBENCH_JSON(Advice::Gain, speedup, low, high, memory_ratio)
JAGBENCH_JSON(Advice::Packing, backend, against, pays_after_ops, undecided)
JAGBENCH_JSON(Advice::EpochTime, backend, random_ns, sorted_ns)
JAGBENCH_JSON(Advice::Flip, tried_fill, fill, backend, wins, undecided)
JAGBENCH_JSON(Advice::Rejection, backend, status, reason)
JAGBENCH_JSON(Advice::Circumstances, op, model, sizes, unit, device, dtype, pass, dim, shape,
              threads, kernels, versions, items, batch, batches, fill, timed_batch, cut_for,
              out_of_time, budget, seconds)
JAGBENCH_JSON(Advice, plan, decided, confirmed, needed_seconds, oversize_items, baseline_plan,
              cost_model, order, ranks, backend, ties, undecided, baseline, over_baseline,
              extrapolated, candidates, packing, epoch, flips, buckets, noise, rejected, max_memory,
              most_items_sized, measured, plans)

/// A boundary of one side is a bare number.
void to_json(Json& json, const Advice::Buckets& buckets) {
  for (const std::vector<int64_t>& sides : buckets.boundaries)
    json["boundaries"].push_back(sides.size() == 1 ? Json(sides.front()) : Json(sides));
  json["work_fill"] = buckets.work_fill;
}

}  // namespace advise

Json advice_json(const advise::Advice& advice) {
  Json json = advice;
  // The choice is made end to end and on whole items, which settles these documented keys.
  const auto& gain = advice.over_baseline;
  json["end_to_end"] = {{"survives", true},
                        {"fastest", advice.backend},
                        {"lead", 1.0},
                        {"speedup", gain ? Json(gain->speedup) : Json()}};
  json["measured"]["timed_scale"] = 1.0;
  json["measured"]["cut_too_far"] = !advice.decided;
  return json;
}

}  // namespace jagbench
