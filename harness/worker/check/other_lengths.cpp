#include "harness/worker/check/other_lengths.h"

#include "impl/core/concatenation.h"
#include "impl/core/error.h"
#include "impl/core/named.h"

namespace jagbench {
namespace {

Value items_reversed(const Value& value, const Operand& operand, const Problem& problem) {
  if (operand.role == Role::shared) return value;
  std::vector<Tensor> items;
  for (int64_t i = operand.is_ragged() ? value.tensor_count() : problem.batch(); i-- > 0;)
    items.push_back(operand.is_ragged() ? value.tensor(i) : value.dense().narrow(0, i, 1));
  if (operand.is_ragged()) return {value.name, Ragged::list(std::move(items))};
  return {value.name, Concatenation(std::move(items)).materialise()};
}

/// The longest item takes half of every other, which a plan that keeps only the longest length
/// does not survive.
Value rows_moved(const Value& value, const Operand& operand, const Problem& /*problem*/) {
  if (!operand.is_ragged() || operand.grids || operand.has_no_items()) return value;
  const std::vector<int64_t>& lengths = operand.lengths.values();
  const auto longest = static_cast<size_t>(std::ranges::max_element(lengths) - lengths.begin());
  std::vector<Tensor> items;
  std::vector<Tensor> taken;
  for (size_t i = 0; i < lengths.size(); ++i) {
    const Tensor item = value.tensor(static_cast<int64_t>(i));
    const int64_t kept = i == longest ? 0 : lengths[i] / 2;
    items.push_back(contiguous_copy(item.narrow(0, 0, kept)));
    taken.push_back(item.narrow(0, kept, lengths[i] - kept));
  }
  items[longest] = Concatenation(std::move(taken)).materialise();
  return {value.name, Ragged::list(std::move(items))};
}

Value second_batch_reversed(const Value& value, const Operand& operand, const Problem& problem) {
  const bool second =
      operand.is_ragged() && operand.lengths.values() != problem.inputs.front().lengths.values();
  return second ? items_reversed(value, operand, problem) : value;
}

bool has_same_lengths(const Problem& a, const Problem& b) {
  const auto lengths = [](const Operand& operand) { return operand.lengths.values(); };
  return a.lengths.values() == b.lengths.values() &&
         std::ranges::equal(a.inputs, b.inputs, {}, lengths, lengths);
}

}  // namespace

std::vector<Example> with_other_lengths(const Example& example) {
  const Problem& problem = example.problem;
  std::vector<Example> others;
  if (problem.batch() < 2) return others;
  for (const auto change : {second_batch_reversed, items_reversed, rows_moved}) {
    Example other;
    for (const Operand& operand : problem.inputs) {
      other.inputs.push_back(
          change(get_named(example.inputs, operand.name, "input"), operand, problem));
    }
    try {
      other.problem =
          make_problem(*problem.op, describe(other.inputs), problem.params, problem.pass);
    } catch (const InputError&) {
      continue;
    }
    if (!has_same_lengths(other.problem, problem)) others.push_back(std::move(other));
  }
  return others;
}

}  // namespace jagbench
