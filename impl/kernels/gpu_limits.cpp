#include "impl/kernels/gpu_limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "impl/ops/op.h"
#include "impl/ops/resampling.h"

namespace jagbench {
namespace {

struct LimitedCount {
  const char* what;
  int64_t count;
  int64_t most;
};

/// The largest `measure(operand)` among the inputs and the outputs.
template <class Measure>
int64_t largest_of_operands(const Problem& problem, const Measure& measure) {
  int64_t largest = 0;
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) largest = std::max(largest, measure(operand));
  }
  return largest;
}

int64_t longest_dim_of(const Operand& operand) {
  // The two sides of a planar product are the lengths of its factors.
  int64_t longest = operand.planar ? 0 : operand.lengths.longest();
  for (int dim = 0; dim < operand.shape.rank(); ++dim)
    longest = std::max(longest, operand.shape[dim]);
  return longest;
}

std::vector<LimitedCount> limited_counts(const Problem& problem, int64_t launch_rows) {
  const auto is_any_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, problem.op->name) != names.end();
  };
  const int64_t items = largest_of_operands(
      problem, [](const Operand& operand) { return operand.first_item + operand.lengths.size(); });
  std::vector<LimitedCount> counts{{"items", items, kMostGpuItems}};
  // With nothing to write there is no kernel, but the items are still copied into their layout.
  if (std::ranges::all_of(problem.outputs, [](const Operand& y) { return y.elements() == 0; }))
    return counts;

  const Extent largest = problem.largest_extent();
  const int64_t row_bytes = largest_of_operands(problem, [](const Operand& operand) {
    return operand.is_ragged() ? operand.row_bytes() : 0;
  });
  if (is_any_of({"attention", "paged_attention", "encoder_layer", "decoder_layer"})) {
    // The encoder layer keeps q, k and v in one row.
    const int64_t joined = is_any_of({"encoder_layer"}) ? 3 : 1;
    counts.push_back({"bytes in a row", row_bytes, kMostAttentionRows / joined});
    counts.push_back(
        {"queries or keys in an item", std::max(largest.rows, largest.width), kMostAttentionRows});
  }
  const bool is_flat_product = is_any_of({"linear", "lstm", "encoder_layer", "decoder_layer"});
  if (is_flat_product) counts.push_back({"rows in a launch", launch_rows, kLongestMatrixSide});
  if (is_flat_product || is_any_of({"bmm", "bmm_tn", "bmm_nt", "expert_mlp"})) {
    counts.push_back({"rows or columns in a matrix", largest_of_operands(problem, longest_dim_of),
                      kLongestMatrixSide});
  }
  if (is_any_of({"rope"}))
    counts.push_back({"elements in a row", problem.input("x").shape.product(), kWidestRotation});
  if (is_any_of({"causal_conv1d"})) {
    counts.push_back({"columns", problem.input("weight").shape[0], kMostInFilter});
    counts.push_back({"taps", problem.input("weight").shape[1], kMostInFilter});
  }
  if (is_any_of({"cross_entropy"}))
    counts.push_back({"classes", problem.input("logits").shape.product(), kMostClasses});
  if (is_any_of({"resize", "preprocess"})) {
    const Resampling how = resampling_of(problem);
    const int64_t channels = problem.input("image").shape.product();
    counts.push_back({"lines in an image", std::max(largest.rows, how.height), kLongestImageSide});
    counts.push_back({"elements in a line of an image",
                      checked_product(std::max(largest.width, how.width), channels),
                      kLongestImageSide});
  }
  if (!problem.op->elementwise) counts.push_back({"bytes in a row", row_bytes, kMostGpuRowBytes});
  return counts;
}

}  // namespace

std::optional<std::string> why_too_large_for_gpu(const Problem& problem, int64_t launch_rows) {
  for (const auto& [what, count, most] : limited_counts(problem, launch_rows)) {
    if (count > most) {
      return fmt::format("on a GPU, {} takes at most {} {}, got {}", problem.op->name, most, what,
                         count);
    }
  }
  return std::nullopt;
}

}  // namespace jagbench
