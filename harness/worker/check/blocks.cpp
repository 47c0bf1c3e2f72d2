#include "harness/worker/check/blocks.h"

#include "impl/core/random.h"

namespace jagbench {
namespace {

constexpr int64_t kRowBlockElements = int64_t{1} << 16;
/// Larger, since every block of columns walks through all of its item's memory.
constexpr int64_t kColumnBlockElements = int64_t{1} << 20;
constexpr double kFlopsPerElement = 512;
constexpr double kBlockOverhead = 64;

class Cutter {
 public:
  Cutter(const Problem& problem, Independent independent)
      : problem_(problem),
        by_rows_(independent == Independent::rows),
        whole_(independent == Independent::neither) {
    for (const auto* operands : {&problem.inputs, &problem.outputs}) {
      for (const Operand& operand : *operands) {
        if (operand.is_ragged()) width_ = std::max(width_, operand.shape.product());
        if (operand.role == Role::per_item) dense_ += operand.shape.without(0).product();
      }
    }
  }

  int64_t extent(int64_t item) const {
    return whole_ ? 1 : by_rows_ ? problem_.lengths[item] : width_;
  }

  /// Appends blocks that cover [begin, end) of `item`.
  void cover(int64_t item, int64_t begin, int64_t end, std::vector<Block>& blocks) const {
    const int64_t across = std::max<int64_t>(1, by_rows_ ? width_ : problem_.lengths[item]);
    const int64_t step =
        std::max<int64_t>(1, (by_rows_ ? kRowBlockElements : kColumnBlockElements) / across);
    for (; begin < end; begin += step) blocks.push_back({item, begin, std::min(begin + step, end)});
  }

  /// In proportion to the block's share of the output.
  double output_size(const Block& block) const {
    const bool scales = !by_rows_ && problem_.outputs.front().is_ragged();
    return static_cast<double>((block.end - block.begin) *
                               (scales ? problem_.lengths[block.item] : 1));
  }

  double cost(const Block& block) const {
    const int64_t rows = problem_.lengths[block.item];
    const Operand& y = problem_.outputs.front();
    const double whole =
        static_cast<double>(dense_ + (y.planar ? y.lengths[block.item] : 0)) +
        static_cast<double>(rows) * static_cast<double>(width_) +
        problem_.op->item_flops(problem_, problem_.extent(block.item)) / kFlopsPerElement;
    return kBlockOverhead + whole * static_cast<double>(block.end - block.begin) /
                                static_cast<double>(extent(block.item));
  }

 private:
  const Problem& problem_;
  bool by_rows_;
  bool whole_;
  int64_t width_ = 0;
  /// Elements of an item in the dense operands.
  int64_t dense_ = 0;
};

/// Appends blocks from `candidates`, in order, until they have used up `budget`.
double take(const std::vector<Block>& candidates, const Cutter& cutter, double budget,
            std::vector<Block>& taken) {
  for (const Block& block : candidates) {
    if (budget <= 0) break;
    budget -= cutter.cost(block);
    taken.push_back(block);
  }
  return budget;
}

std::vector<Block> sample(const Problem& problem, const Cutter& cutter, double budget,
                          uint64_t seed) {
  const auto& lengths = problem.lengths.values();
  const int64_t longest = std::ranges::max_element(lengths) - lengths.begin();
  std::vector<Block> taken;
  std::vector<Block> edges;
  std::vector<Block> inner;
  for (int64_t item = 0; item < problem.batch(); ++item) {
    const int64_t extent = cutter.extent(item);
    auto& kind = item == 0 || item == longest || item == problem.batch() - 1 ? taken : edges;
    cutter.cover(item, 0, std::min<int64_t>(1, extent), kind);
    cutter.cover(item, std::max<int64_t>(1, extent - 1), extent, kind);
    cutter.cover(item, 1, extent - 1, inner);
  }
  Random random(seed, "blocks");
  random.shuffle(edges);
  random.shuffle(inner);
  const double unspent = take(edges, cutter, budget / 2, taken);
  take(inner, cutter, budget / 2 + std::max(unspent, 0.0), taken);
  return taken;
}

}  // namespace

std::vector<Block> all_blocks(const Problem& problem, Independent independent) {
  const Cutter cutter(problem, independent);
  std::vector<Block> blocks;
  for (int64_t item = 0; item < problem.batch(); ++item)
    cutter.cover(item, 0, cutter.extent(item), blocks);
  return blocks;
}

BlockChoice choose_blocks(const Problem& problem, Independent independent, double budget,
                          uint64_t seed) {
  const Cutter cutter(problem, independent);
  BlockChoice choice{all_blocks(problem, independent)};
  double cost = 0;
  double all = 0;
  for (const Block& block : choice.blocks) {
    cost += cutter.cost(block);
    all += cutter.output_size(block);
  }
  if (cost <= budget || all == 0) return choice;

  choice.blocks = sample(problem, cutter, budget, seed);
  double checked = 0;
  for (const Block& block : choice.blocks) checked += cutter.output_size(block);
  choice.share = checked / all;
  return choice;
}

Tensor block_of(const Value& value, const Operand& operand, const Block& block,
                Independent independent) {
  if (operand.role == Role::shared) return value.dense();
  if (operand.is_ragged() && !operand.has_item(block.item))
    return Tensor::empty(operand.shape.with_front(0), operand.dtype);
  Tensor item = operand.is_ragged() ? value.ragged().item(block.item - operand.first_item)
                                    : value.dense().select(0, block.item);
  if (!operand.planar) item = as_rows(item, operand);
  const int64_t size = block.end - block.begin;
  if (independent == Independent::columns) return item.narrow(item.rank() - 1, block.begin, size);
  return independent == Independent::rows && operand.is_ragged() ? item.narrow(0, block.begin, size)
                                                                 : item;
}

}  // namespace jagbench
