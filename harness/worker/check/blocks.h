#pragma once

#include <cstdint>
#include <vector>

#include "impl/ops/op.h"
#include "suites/reference/reference.h"

namespace jagbench {

/// A part of one item that the oracle can compute alone: a range of its rows or of its columns, or
/// all of it as [0, 1).
struct Block {
  int64_t item;
  int64_t begin;
  int64_t end;
};

/// How much the oracle may do, in elements or their equal in arithmetic. It keeps 16 bytes for
/// each.
inline constexpr double kOracleBudget = 0x1p24;
inline constexpr double kUnlimitedBudget = 0x1p62;

struct BlockChoice {
  std::vector<Block> blocks;
  double share = 1;  ///< Of the output.
};

/// Blocks that cover the batch.
std::vector<Block> all_blocks(const Problem& problem, Independent independent);

/// All of the batch if `budget` allows. Otherwise the edges of the first, last and longest items,
/// then other items' edges and inner blocks in seeded order.
BlockChoice choose_blocks(const Problem& problem, Independent independent, double budget,
                          uint64_t seed);

/// The part of `value` that belongs to `block`. `operand` describes `value`.
Tensor block_of(const Value& value, const Operand& operand, const Block& block,
                Independent independent);

}  // namespace jagbench
