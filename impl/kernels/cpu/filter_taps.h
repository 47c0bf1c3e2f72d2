#pragma once

#include "impl/ops/resampling.h"

namespace jagbench::cpu {

/// The source pixels that one output is made of.
struct Taps {
  int64_t first;
  int64_t count;
};

/// The most taps that an output along `side` can have.
int64_t most_taps(const Resampling& how, const Side& side);

/// The taps of output `index`, counted from the side's first wanted one, and their `weights`.
Taps taps_of(const Resampling& how, const Side& side, int64_t index, float* weights);

}  // namespace jagbench::cpu
