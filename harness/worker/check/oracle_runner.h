#pragma once

#include <vector>

#include "harness/worker/check/blocks.h"

namespace jagbench {

/// What the oracle expects of one block of one output.
struct Probe {
  Block block;
  Expected want;
  /// How far a case file's numbers moved the oracle's by being rounded, for each element; or empty.
  std::vector<double> gaps{};
};

/// For each of a problem's outputs.
using Probes = std::vector<std::vector<Probe>>;

/// Whether `output` is a sum over blocks, as the gradient of a weight is.
bool is_summed(const Operand& output, Independent independent);

/// The mean size of those of `values` that are finite.
double typical_size(const std::vector<double>& values);

/// Calls an op's oracle on one block after another.
class OracleRunner {
 public:
  /// The first three must outlive it. With `steps`, results have those of the ordinary grade.
  OracleRunner(const Problem& problem, const Reference& reference, const Values& inputs,
               Terms terms, bool steps = false);

  /// The chosen blocks of each output, and the whole of those that are summed.
  Probes probe(const BlockChoice& choice);
  /// Only these blocks, and nothing of the outputs that are summed.
  Probes probe_unsummed(const std::vector<Block>& blocks);
  /// The oracle's values for all of the outputs that are not summed, rounded to their dtypes.
  Values unsummed_values();

 private:
  std::vector<Expected> run(const Block& block);
  /// Runs `blocks`. Each result is kept as a probe, or added to its sum, if that is asked for.
  void collect(const std::vector<Block>& blocks, bool keep, bool sum, Probes& probes);
  void finish_sum(const Operand& output, Probe& probe) const;

  const Problem& problem_;
  const Reference& reference_;
  const Values& inputs_;
  Independent independent_;
  OracleCall call_;
  std::vector<Matrix> matrices_;
  int64_t loaded_item_ = -1;
};

}  // namespace jagbench
