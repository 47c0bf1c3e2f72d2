#include "harness/worker/check/suspects.h"

#include <cmath>

#include "harness/worker/check/oracle_runner.h"

namespace jagbench {
namespace {

/// A whole item may cost the oracle thousands of times what a row does.
constexpr size_t kMostSuspectLines = 8;
constexpr size_t kMostSuspectItems = 2;

struct Suspect {
  Block block;
  double difference = 0;
};

/// The row or column of `block` that has the largest difference, relative to the size of that
/// element and of its neighbours. An element that has cancelled to nothing would otherwise win.
Suspect most_different(const Block& block, Independent independent, const Tensor& got,
                       const Tensor& witness) {
  const std::vector<double> ours = witness.to_doubles();
  const std::vector<double> theirs = got.to_doubles();
  const double typical = typical_size(ours);
  Suspect suspect{block};
  size_t place = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (theirs[i] == ours[i] || (std::isnan(theirs[i]) && std::isnan(ours[i]))) continue;
    const double difference = std::abs(theirs[i] - ours[i]) / (std::abs(ours[i]) + typical);
    if (difference <= suspect.difference) continue;
    suspect.difference = std::isnan(difference) ? HUGE_VAL : difference;
    place = i;
    if (std::isinf(suspect.difference)) break;
  }
  if (independent == Independent::neither) return suspect;
  const int64_t lines = block.end - block.begin;
  const auto index = static_cast<int64_t>(place);
  suspect.block.begin +=
      independent == Independent::columns ? index % lines : index / (std::ssize(ours) / lines);
  suspect.block.end = suspect.block.begin + 1;
  return suspect;
}

}  // namespace

std::vector<Block> suspect_blocks(const Problem& problem, Independent independent,
                                  const Values& outputs, const Values& witness) {
  std::vector<Suspect> suspects;
  for (const Block& block : all_blocks(problem, independent)) {
    Suspect worst{block};
    for (size_t output = 0; output < outputs.size(); ++output) {
      const Operand& operand = problem.outputs[output];
      if (is_summed(operand, independent)) continue;
      const Tensor got = block_of(outputs[output], operand, block, independent);
      const Tensor other = block_of(witness[output], operand, block, independent);
      if (same_bits(got, other)) continue;
      const Suspect suspect = most_different(block, independent, got, other);
      if (suspect.difference > worst.difference) worst = suspect;
    }
    if (worst.difference > 0) suspects.push_back(worst);
  }
  std::ranges::sort(suspects, std::greater(), &Suspect::difference);
  const size_t most = independent == Independent::neither ? kMostSuspectItems : kMostSuspectLines;
  std::vector<Block> blocks(std::min(most, suspects.size()));
  for (size_t i = 0; i < blocks.size(); ++i) blocks[i] = suspects[i].block;
  return blocks;
}

}  // namespace jagbench
