#pragma once

#include "harness/advise/arena.h"
#include "harness/advise/population.h"

namespace jagbench::advise {

/// Where to cut the whole population into the arena's number of buckets, so that the op computes
/// the least padding: each bucket's largest sizes, and the share of the work that is then useful.
Json bucket_boundaries(const Arena& arena, const Population& population);

}  // namespace jagbench::advise
