#include "suites/reference/products.h"

namespace jagbench::references {
namespace {

Array finite_part(const Array& array) { return array.isFinite().select(array, 0); }

RowArray largest_in_columns(const Array& array) {
  if (array.rows() == 0) return RowArray::Zero(array.cols());
  return array.abs().colwise().maxCoeff();
}

/// One head of one item, with whatever is not finite taken for 0.
class Head {
 public:
  Head(const OracleCall& call, int64_t head)
      : call_(call),
        size(call.problem.input("q").shape[1]),
        own(head * size),
        shared(head / (call.problem.input("q").shape[0] / call.problem.input("k").shape[0]) * size),
        q(finite_part(columns("q", own))),
        k(finite_part(columns("k", shared))),
        v(finite_part(columns("v", shared))),
        scale(scale_of(call.problem, size)),
        roundoff(call.limits.roundoff),
        rounding(size_of(call.problem.dtype()) == 2 ? limits_of(call.problem.dtype()).roundoff : 0),
        least(std::max(call.limits.smallest_normal,
                       rounding * limits_of(call.problem.dtype()).smallest_normal)) {
    const ColumnArray magnitude = (q.abs().rowwise() * largest_in_columns(k)).rowwise().sum();
    const ColumnArray score_error =
        (call.growth(size) + 8) * roundoff * std::abs(scale) * magnitude;
    drift = (2 * score_error).unaryExpr([](double x) { return std::expm1(std::min(x, 1.0)); }) +
            (call.growth(k.rows()) + 24) * roundoff + rounding;
    overflows = magnitude * std::max(std::abs(scale), 1.0) > call.limits.largest / 4;
  }

  Array columns(const char* name, int64_t first) const {
    return array_of(call_[name]).middleCols(first, size);
  }

  int64_t keys_seen(int64_t row) const {
    if (!call_.problem.param<bool>("causal")) return k.rows();
    const int64_t lead = 1 + k.rows() - call_.problem.lengths[call_.item];
    return std::clamp<int64_t>(call_.first_row + row + lead, 0, k.rows());
  }

  /// Calls `visit(first row, their probabilities, the errors of those)` for all the rows.
  template <class Visit>
  void for_each_chunk(const Visit& visit) const {
    for_each_chunk_of_queries(q.rows(), k.rows(), [&](int64_t first, int64_t count) {
      Array scores = scale * times_transpose(q.middleRows(first, count), k);
      for (int64_t row = 0; row < count; ++row)
        scores.row(row).tail(k.rows() - keys_seen(first + row)) = -HUGE_VAL;
      const Array p = softmax_of_rows(scores);
      visit(first, p,
            (scores == -HUGE_VAL)
                .select(0, p.colwise() * drift.segment(first, count) + least)
                .eval());
    });
  }

  /// What rounding the steps may add to the errors of the probabilities `p` of the rows from
  /// `first`, before they are divided by their sum. The steps are the scaled query, the score, its
  /// distance from the peak, the exponential and the probability. A row that may have any weights
  /// gets inf.
  Array probability_steps(int64_t first, const Array& p) const {
    if (p.size() == 0) return p;
    const auto rows = q.middleRows(first, p.rows());
    const Array scores = scale * times_transpose(rows, k);
    const Array score_steps =
        one_step(scores.abs() + std::abs(scale) * term_norms(rows, Array(k.transpose())), call_);
    const Array below_peak = (p > 0).select(-(p.colwise() / p.rowwise().maxCoeff()).log(), 0);
    Array steps = one_step(p * (below_peak / 2 + 1.5), call_);
    for (int64_t row = 0; row < p.rows(); ++row) {
      const int64_t seen = keys_seen(first + row);
      if (seen == 0) continue;
      steps.row(row).head(seen) += moved_by_scores(
          p.row(row).head(seen), scores.row(row).head(seen), score_steps.row(row).head(seen));
    }
    return steps;
  }

 private:
  /// How far one row's probabilities move when its scores are off by `errors`. Large errors do not
  /// follow slopes, but they are harmless as long as no key can come near the top one.
  static RowArray moved_by_scores(const RowArray& p, const RowArray& scores,
                                  const RowArray& errors) {
    if (errors.maxCoeff() <= 0.5) return p * errors;
    int64_t top = 0;
    const double peak = scores.maxCoeff(&top);
    RowArray moved = (p(top) * (scores - peak + errors + errors(top)).exp() - p).abs();
    moved(top) = 0;
    return moved.sum() <= 0.5 ? moved : RowArray::Constant(p.cols(), HUGE_VAL);
  }

  static double scale_of(const Problem& problem, int64_t size) {
    const auto* given = std::get_if<double>(&problem.params.at("scale"));
    return given != nullptr ? *given : 1 / std::sqrt(static_cast<double>(size));
  }

  const OracleCall& call_;

 public:
  int64_t size;
  /// The first columns of this head in q, and of its group in k and v.
  int64_t own;
  int64_t shared;
  Array q, k, v;
  double scale;
  double roundoff;
  /// What rounding a probability to a 16-bit type may cost: relatively, and at the least.
  double rounding;
  double least;
  /// For each row, the relative error of its probabilities. Above 1 they may be anything.
  ColumnArray drift;
  Eigen::Array<bool, Eigen::Dynamic, 1> overflows;
};

/// The first row of each column that holds a NaN, or the number of rows.
std::vector<int64_t> first_nans(const Array& array) {
  std::vector<int64_t> rows(static_cast<size_t>(array.cols()), array.rows());
  for (Eigen::Index row = array.rows(); row-- > 0;) {
    for (Eigen::Index column = 0; column < array.cols(); ++column) {
      if (std::isnan(array(row, column))) rows[static_cast<size_t>(column)] = row;
    }
  }
  return rows;
}

/// A NaN that a query sees must show. What an inf does, or a NaN that the causal mask hides,
/// depends on the tiling, as it does between PyTorch's own kernels.
void apply_special_values(const Head& head, Array& y, Array& bound, const FloatLimits& limits) {
  const Array q = head.columns("q", head.own);
  const Array k = head.columns("k", head.shared);
  const Array v = head.columns("v", head.shared);
  const int64_t nan_key = std::ranges::min(first_nans(k));
  const std::vector<int64_t> nan_values = first_nans(v);
  const RowArray v_total = v.abs().colwise().sum();
  const RowArray v_largest = largest_in_columns(head.v);
  const bool keys_finite = k.allFinite();
  for (Eigen::Index row = 0; row < y.rows(); ++row) {
    const int64_t seen = head.keys_seen(row);
    const bool nan_row = q.row(row).hasNaN() || nan_key < seen;
    const bool lost_row = !keys_finite || !q.row(row).allFinite() || head.overflows(row);
    for (Eigen::Index column = 0; column < y.cols(); ++column) {
      if (seen == 0) {
        bound(row, column) = 0;
      } else if (nan_row || (!lost_row && nan_values[static_cast<size_t>(column)] < seen)) {
        y(row, column) = NAN;
      } else if (lost_row || !(v_total(column) <= limits.largest)) {
        bound(row, column) = kUnconstrained;
      } else if (head.drift(row) > 1) {
        // Whatever the weights, the result is a mean of the values that the query sees.
        const double reach = (head.v.col(column).head(seen) - y(row, column)).abs().maxCoeff();
        const auto keys = static_cast<double>(seen);
        const double slack = (keys + 24) * head.roundoff + 2 * head.rounding + keys * head.least;
        bound(row, column) = reach + slack * v_largest(column) + keys * limits.smallest_normal;
      }
    }
  }
}

/// Whatever its weights, a row is a mean of the values that it sees.
void limit_to_range_of_values(const Head& head, const Array& y, Array& steps,
                              const OracleCall& call) {
  RowArray low = RowArray::Constant(head.size, HUGE_VAL);
  RowArray high = -low;
  for (int64_t row = 0, key = 0; row < y.rows(); ++row) {
    for (; key < head.keys_seen(row); ++key) {
      low = low.min(head.v.row(key));
      high = high.max(head.v.row(key));
    }
    const Array range =
        (high - y.row(row)).max(y.row(row) - low) + 2 * one_step(high.abs().max(low.abs()), call);
    if (key == 0) steps.row(row) = 0;
    if (key > 0) steps.row(row) = (steps.row(row) < range).select(steps.row(row), range);
  }
}

int64_t heads_of(const OracleCall& call) {
  return !call["q"].values.empty() ? call.problem.input("q").shape[0] : 0;
}

std::vector<Expected> oracle(const OracleCall& call) {
  Array y(call["q"].rows, call["q"].columns);
  Array bound = y;
  Array all_steps = y;
  for (int64_t number = 0; number < heads_of(call); ++number) {
    const Head head(call, number);
    const Array v_size = head.v.abs();
    const double sum_error = (call.growth(head.k.rows()) + 4) * head.roundoff;
    Array value(y.rows(), head.size);
    Array error = value;
    Array steps = value;
    head.for_each_chunk([&](int64_t first, const Array& p, const Array& p_error) {
      value.middleRows(first, p.rows()) = times(p, head.v);
      error.middleRows(first, p.rows()) =
          times(p_error + sum_error * p, v_size) +
          static_cast<double>(head.k.rows()) * call.limits.smallest_normal;
      if (!call.step) return;
      const Array p_steps = head.probability_steps(first, p);
      steps.middleRows(first, p.rows()) =
          kScatter * term_norms(p_steps, head.v) +
          value.middleRows(first, p.rows()).abs().colwise() * p_steps.rowwise().sum();
    });
    if (call.step) {
      limit_to_range_of_values(head, value, steps, call);
      all_steps.middleCols(head.own, head.size) = steps;
    }
    apply_special_values(head, value, error, call.limits);
    y.middleCols(head.own, head.size) = value;
    bound.middleCols(head.own, head.size) = error;
  }
  return {with_steps(expected(y, bound), call, [&]() -> const Array& { return all_steps; })};
}

/// A gradient and its error, which is inf where nothing can be asked.
struct Gradient {
  Array value;
  Array error;
  /// The summed squares of what rounding the steps may add to its terms.
  Array squared_steps;

  Gradient(const Matrix& like)
      : value(Array::Zero(like.rows, like.columns)), error(value), squared_steps(value) {}

  /// Adds `left right` to some of its rows, in one head's columns.
  void add(int64_t row, int64_t column, const Array& left, const Array& left_error,
           const Array& right) {
    value.block(row, column, left.rows(), right.cols()) += times(left, right);
    error.block(row, column, left.rows(), right.cols()) += times(left_error, right.abs());
  }
  void add_steps(int64_t row, int64_t column, const Array& left_steps, const Array& right) {
    squared_steps.block(row, column, left_steps.rows(), right.cols()) +=
        term_norms(left_steps, right).square();
  }
  Expected result(double flushed, const OracleCall& call) const {
    return with_steps(expected(value, error.isFinite().select(error + flushed, kUnconstrained)),
                      call, [&]() -> Array {
                        const Array steps =
                            kScatter * squared_steps.sqrt() + 4 * one_step(value, call);
                        return steps.isFinite().select(steps, kUnconstrained);
                      });
  }
};

/// With g = grad_y v': the scores' gradient is p (g - sum(p g)).
std::vector<Expected> backward(const OracleCall& call) {
  Gradient grad_q(call["q"]);
  Gradient grad_k(call["k"]);
  Gradient grad_v(call["v"]);
  const int64_t terms = call["q"].rows * heads_of(call) + call["k"].rows;
  for (int64_t number = 0; number < heads_of(call); ++number) {
    const Head head(call, number);
    const Array grad_y = finite_part(head.columns("grad_y", head.own));
    const double sum_error = (call.growth(terms) + 4) * head.roundoff + head.rounding;
    const double dot_error =
        (call.growth(head.size) + call.growth(head.k.rows()) + 8) * head.roundoff;
    double largest = 0;
    head.for_each_chunk([&](int64_t first, const Array& p, const Array& p_error) {
      const Array rows = grad_y.middleRows(first, p.rows());
      const Array g = times_transpose(rows, head.v);
      const Array g_size = times_transpose(rows.abs(), head.v.abs());
      const Array gap_size = g_size.colwise() + (p * g_size).rowwise().sum();
      const Array gap = g.colwise() - (p * g).rowwise().sum();
      // The sum may be taken as grad_y . y, from a y that was rounded to the dtype.
      ColumnArray sum_shift = (p_error * g.abs()).rowwise().sum();
      if (head.rounding > 0)
        sum_shift +=
            (rows.abs() * (head.rounding * times(p, head.v).abs() + head.least)).rowwise().sum();
      const Array gap_error = (dot_error * gap_size).colwise() + sum_shift;
      const Array grad_scores = head.scale * p * gap;
      const Array error = std::abs(head.scale) *
                              ((p_error + sum_error * p) * gap.abs() + (p + p_error) * gap_error) +
                          head.least;
      if (gap_size.size() > 0) largest = std::max(largest, gap_size.maxCoeff());
      grad_q.add(first, head.own, grad_scores, error, head.k);
      grad_k.add(0, head.shared, grad_scores.transpose(), error.transpose(),
                 head.q.middleRows(first, p.rows()));
      grad_v.add(0, head.shared, p.transpose(), (p_error + sum_error * p).transpose(), rows);
      if (!call.step) return;
      const Array own_steps = head.probability_steps(first, p);
      const Array p_steps = own_steps + p.colwise() * own_steps.rowwise().sum();
      const ColumnArray sum_steps = kScatter * (p_steps * g).square().rowwise().sum().sqrt() +
                                    2 * one_step((p * g).rowwise().sum(), call);
      const Array score_steps =
          std::abs(head.scale) *
              (p_steps * gap.abs() + p * (one_step(g, call).colwise() + sum_steps)) +
          one_step(grad_scores, call);
      grad_q.add_steps(first, head.own, score_steps, head.k);
      grad_k.add_steps(0, head.shared, score_steps.transpose(), head.q.middleRows(first, p.rows()));
      grad_v.add_steps(0, head.shared, p_steps.transpose(), rows);
    });
    const double reach = head.q.abs().sum() + head.k.abs().sum() + 1;
    const bool finite =
        head.columns("q", head.own).allFinite() && head.columns("grad_y", head.own).allFinite() &&
        head.columns("k", head.shared).allFinite() && head.columns("v", head.shared).allFinite();
    if (finite && !head.overflows.any() && (head.drift <= 1).all() &&
        largest * reach * std::max(std::abs(head.scale), 1.0) + head.v.abs().sum() <
            call.limits.largest)
      continue;
    grad_q.error.middleCols(head.own, head.size) = HUGE_VAL;
    grad_k.error.middleCols(head.shared, head.size) = HUGE_VAL;
    grad_v.error.middleCols(head.shared, head.size) = HUGE_VAL;
  }
  const double flushed = static_cast<double>(terms) * call.limits.smallest_normal;
  return {grad_q.result(flushed, call), grad_k.result(flushed, call), grad_v.result(flushed, call)};
}

SizeKind queries_and_keys() {
  return {.second_batch = true, .axes = {heads_axis(), kv_heads_axis()}};
}

std::vector<InputPlan> inputs(const Sizes& sizes) {
  const auto [heads, groups, size] = HeadSizes("attention", sizes);
  return {{"q", true, {heads, size}},
          {"k", true, {groups, size}, 1, sizes.widths},
          {"v", true, {groups, size}, 1, sizes.widths}};
}

/// Heads that are each as wide as the dim.
Variant with_heads(std::string name, int64_t heads, int64_t groups, bool cross, Params params) {
  const auto make = [=](Sizes sizes) {
    if (cross && !sizes.widths) sizes.widths = backwards(sizes.lengths);
    return inputs(sizes);
  };
  return with_sizes({"", make, {}, queries_and_keys()}, std::move(name),
                    {{"heads", heads}, {"kv_heads", groups}}, std::move(params));
}

}  // namespace

Reference attention() {
  return {.name = "attention",
          .independent = Independent::rows,
          .forward = oracle,
          .variants = {{"", inputs, {}, queries_and_keys()},
                       with_heads("causal", 2, 2, false, {{"causal", true}}),
                       with_heads("grouped heads, other keys, a set scale", 4, 2, true,
                                  {{"scale", -0.75}}),
                       with_heads("causal, one group, other keys", 3, 1, true, {{"causal", true}})},
          .backward = backward,
          .whole_backward = true,
          .whole_inputs = {"k", "v"},
          .softmax = Softmax::of_scores};
}

}  // namespace jagbench::references
