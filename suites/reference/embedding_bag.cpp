#include "suites/reference/elements.h"

namespace jagbench::references {
namespace {

std::vector<int64_t> bag_of(const OracleCall& call) {
  return {call["indices"].values.begin(), call["indices"].values.end()};
}

const std::string& mode_of(const OracleCall& call) {
  return call.problem.param<std::string>("mode");
}

/// The place in a bag, which is not empty, of a column's first NaN or else its first maximum.
size_t winner(const std::vector<int64_t>& bag, const Matrix& table, int64_t column) {
  const auto is_less = [](double a, double b) {
    return a < b || (std::isnan(b) && !std::isnan(a));
  };
  const auto element = [&](int64_t index) { return row_at(table, index)[column]; };
  return static_cast<size_t>(std::ranges::max_element(bag, is_less, element) - bag.begin());
}

std::vector<Expected> oracle(const OracleCall& call) {
  const Matrix& table = call["table"];
  const std::vector<int64_t> bag = bag_of(call);
  Expected y{zeros(1, table.columns), zeros(1, table.columns)};
  if (bag.empty()) return {y};
  double* value = row_at(y.value, 0);
  if (mode_of(call) == "max") {
    for (int64_t column = 0; column < table.columns; ++column)
      value[column] = row_at(table, bag[winner(bag, table, column)])[column];
    return {y};
  }
  double* bound = row_at(y.bound, 0);
  bool whole_numbers = true;
  for (const int64_t index : bag) {
    for (int64_t column = 0; column < table.columns; ++column) {
      const double term = row_at(table, index)[column];
      value[column] += term;
      bound[column] += std::abs(term);
      whole_numbers = whole_numbers && term == std::floor(term);
    }
  }
  const FloatLimits& limits = call.limits;
  const double divisor = mode_of(call) == "mean" ? static_cast<double>(bag.size()) : 1;
  for (int64_t column = 0; column < table.columns; ++column) {
    const double magnitude = bound[column];
    // Small whole numbers add up exactly, so with them one lost row shows however large the bag.
    const double growth =
        whole_numbers && magnitude * limits.roundoff <= 1 ? 0 : call.growth(std::ssize(bag));
    const double roundoffs = growth * magnitude + (divisor != 1 ? 3 * std::abs(value[column]) : 0);
    value[column] /= divisor;
    bound[column] = unless_overflowing(
        roundoffs * limits.roundoff / divisor + limits.smallest_normal, magnitude, limits);
  }
  if (!call.step || divisor == 1) return {y};
  // The sum and the divisor are each rounded.
  y.steps = y.value;
  for (double& step : y.steps.values) step = 1.5 * call.step.of(step);
  return {y};
}

std::vector<Expected> backward(const OracleCall& call) {
  const Matrix& table = call["table"];
  const std::vector<int64_t> bag = bag_of(call);
  const Matrix none = zeros(std::ssize(bag), table.columns);
  Expected part{none, none, none, bag};
  const double divisor = mode_of(call) == "mean" ? static_cast<double>(bag.size()) : 1;
  for (int64_t column = 0; !bag.empty() && column < table.columns; ++column) {
    const double term = row_at(call["grad_y"], 0)[column] / divisor;
    const bool max = mode_of(call) == "max";
    const auto first = static_cast<int64_t>(max ? winner(bag, table, column) : 0);
    for (int64_t place = first; place < (max ? first + 1 : std::ssize(bag)); ++place) {
      row_at(part.value, place)[column] = term;
      row_at(part.magnitude, place)[column] = std::abs(term);
      row_at(part.bound, place)[column] =
          2 * call.limits.roundoff * std::abs(term) + call.limits.smallest_normal;
    }
  }
  if (call.step) part.steps = part.value;
  for (double& step : part.steps.values) step = call.step.of(step);
  return {part};
}

std::vector<InputPlan> inputs(const Sizes& sizes) {
  const int64_t rows = sizes.axis("table_rows", sizes.table_rows);
  return {{.name = "indices", .ragged = true, .shape = {}, .index_range = IndexRange{rows}},
          {"table", false, {rows, sizes.dim}}};
}

SizeKind with_table_rows() {
  return {.axes = {{.name = "table_rows",
                    .help = "For embedding_bag: rows of the table (default: 100000)",
                    .fallback = std::monostate(),
                    .most = int64_t{1} << 40}}};
}

}  // namespace

Reference embedding_bag() {
  return {.name = "embedding_bag",
          .independent = Independent::neither,
          .forward = oracle,
          .variants = {{"", inputs, {}, with_table_rows()},
                       {"mean", inputs, {{"mode", std::string("mean")}}},
                       {.name = "max",
                        .inputs = inputs,
                        .params = {{"mode", std::string("max")}},
                        .backward = false}},
          .backward = backward,
          .sums_rows = true};
}

}  // namespace jagbench::references
