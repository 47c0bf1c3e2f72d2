#include "suites/reference/staged.h"

#include "suites/reference/attention_head.h"

namespace jagbench::references {
namespace {

/// How many elements of a weight, or of a hidden stage, are held at a time.
constexpr int64_t kPanelElements = int64_t{1} << 17;

int64_t rows_a_panel(int64_t columns) {
  return std::max<int64_t>(kPanelElements / std::max<int64_t>(columns, 1), 96);
}

/// What a head needs a weighted mean of, for each key: its value, that squared, the value's squared
/// error, the key squared, and the key's squared error.
Array moments_of(const Staged& k, const Staged& v, const OracleCall& call) {
  const int64_t size = k.value.cols();
  const double dot_error = std::pow((call.growth(size) + 8) * call.limits.roundoff, 2);
  Array moments(k.value.rows(), 5 * size);
  moments << v.value, v.value.square(), v.squared_error, k.value.square(),
      k.squared_error + dot_error * k.value.square();
  return moments;
}

Staged attended_head(const Staged& q, const Array& k, const Array& moments, bool causal,
                     const OracleCall& call) {
  const int64_t rows = q.value.rows();
  const int64_t size = q.value.cols();
  const double sum_error = std::pow(
      (call.growth(rows) + 24) * call.limits.roundoff + limits_of(call.problem.dtype()).roundoff,
      2);
  const RowArray largest = moments.colwise().maxCoeff();
  Staged y{Array(rows, size), Array(rows, size)};
  const double scale = 1 / std::sqrt(static_cast<double>(size));
  for_each_chunk(q.value, k, scale, {rows, causal}, [&](const Chunk& chunk) {
    const Array means = times(chunk.p, chunk.key_rows(moments));
    // The squared error of each row's scores, against keys with these moments.
    const auto drift_from = [&](const Array& keys) -> ColumnArray {
      return (chunk.own_rows(q.squared_error) * keys.middleCols(3 * size, size) +
              chunk.own_rows(q.value).square() * keys.rightCols(size))
                 .rowwise()
                 .sum() /
             static_cast<double>(size);
    };
    // Keys count by their weights, unless an error could give weight to one that has none.
    const ColumnArray drift = drift_from(means);
    const ColumnArray relative = (drift < kLargestDrift * kLargestDrift &&
                                  drift_from(largest.replicate(chunk.rows(), 1)) < 0.25)
                                     .select(drift + sum_error, HUGE_VAL);
    chunk.own_rows(y.value) = means.leftCols(size);
    // Equal rows have equal errors, so averaging is not taken to shrink them.
    chunk.own_rows(y.squared_error) =
        means.middleCols(size, size).colwise() * relative + means.middleCols(2 * size, size);
  });
  return y;
}

Staged silu_of(const Staged& x, const OracleCall& call) {
  constexpr double kSteepest = 1.1;
  Array y = x.value.unaryExpr([](double v) { return v / (1 + std::exp(-v)); });
  Array squared_error =
      kSteepest * kSteepest * x.squared_error + (8 * call.limits.roundoff * y).square();
  return {std::move(y), std::move(squared_error)};
}

Staged elementwise_product(const Staged& a, const Staged& b) {
  return {a.value * b.value, a.squared_error * b.value.square() +
                                 b.squared_error * (a.value.square() + a.squared_error)};
}

}  // namespace

Staged projected(const Staged& x, const Tensor& weight, const OracleCall& call) {
  const int64_t columns = weight.shape()[0];
  const int64_t step = rows_a_panel(weight.shape()[1]);
  Staged y{Array(x.value.rows(), columns), Array(x.value.rows(), columns)};
  Array panel;
  Array squares;
  for (int64_t first = 0; first < columns; first += step) {
    panel.resize(std::min(step, columns - first), weight.shape()[1]);
    read_rows(weight, first, panel);
    squares = panel.square();
    const Staged part = projected(x, panel, squares, call);
    y.value.middleCols(first, panel.rows()) = part.value;
    y.squared_error.middleCols(first, panel.rows()) = part.squared_error;
  }
  return y;
}

Staged self_attention(const Staged& q, const Staged& k, const Staged& v, bool causal,
                      const OracleCall& call) {
  const int64_t width = q.value.cols();
  const int64_t size = width / static_cast<int64_t>(call.problem.param<double>("heads"));
  const int64_t heads_a_group = width / k.value.cols();
  Staged y{Array(q.value.rows(), width), Array(q.value.rows(), width)};
  for (int64_t shared = 0, own = 0; own < width; shared += size) {
    const Staged keys = k.columns(shared, size);
    const Array moments = moments_of(keys, v.columns(shared, size), call);
    for (int64_t head = 0; head < heads_a_group; ++head, own += size) {
      const Staged part = attended_head(q.columns(own, size), keys.value, moments, causal, call);
      y.value.middleCols(own, size) = part.value;
      y.squared_error.middleCols(own, size) = part.squared_error;
    }
  }
  return rounded(std::move(y), call);
}

Staged gated_mlp(const Staged& x, const OracleCall& call) {
  const int64_t step = rows_a_panel(call.tensor("gate_weight").shape()[0]);
  Staged y = x;
  for (int64_t first = 0; first < x.value.rows(); first += step) {
    const int64_t count = std::min(step, x.value.rows() - first);
    const Staged rows = x.rows(first, count);
    const Staged gate = rounded(projected(rows, call.tensor("gate_weight"), call), call);
    const Staged up = rounded(projected(rows, call.tensor("up_weight"), call), call);
    const Staged hidden =
        rounded(elementwise_product(rounded(silu_of(gate, call), call), up), call);
    const Staged part = projected(hidden, call.tensor("down_weight"), call);
    y.value.middleRows(first, count) = part.value;
    y.squared_error.middleRows(first, count) = part.squared_error;
  }
  return y;
}

InputPlan initial_weight(std::string name, const Dims& shape) {
  const int64_t inputs = shape.rank() > 1 ? std::max<int64_t>(shape[shape.rank() - 1], 1) : 1;
  // Ordinary values lie within 2.
  return {std::move(name), false, shape, 0.5 / std::sqrt(static_cast<double>(inputs))};
}

void require_nan(Expected& output, int64_t first, int64_t count) {
  const int64_t columns = output.value.columns;
  std::fill_n(output.value.values.begin() + first * columns, count * columns, NAN);
  std::fill_n(output.bound.values.begin() + first * columns, count * columns, 0);
}

}  // namespace jagbench::references
