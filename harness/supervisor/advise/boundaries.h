#pragma once

#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/dataset.h"

namespace jagbench::advise {

/// Where to cut the whole dataset into the runner's number of buckets, so that the op computes
/// the least padding: each bucket's largest sizes, and the share of the work that is then useful.
Json bucket_boundaries(const BatchRunner& runner, const Dataset& dataset);

}  // namespace jagbench::advise
