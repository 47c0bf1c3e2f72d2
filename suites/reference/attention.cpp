#include "impl/core/error.h"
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

 private:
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
        bound(row, column) = 2 * v_largest(column);
      }
    }
  }
}

int64_t heads_of(const OracleCall& call) {
  return !call["q"].values.empty() ? call.problem.input("q").shape[0] : 0;
}

std::vector<Expected> oracle(const OracleCall& call) {
  Array y(call["q"].rows, call["q"].columns);
  Array bound = y;
  for (int64_t number = 0; number < heads_of(call); ++number) {
    const Head head(call, number);
    const Array v_size = head.v.abs();
    const double sum_error = (call.growth(head.k.rows()) + 4) * head.roundoff;
    Array value(y.rows(), head.size);
    Array error = value;
    head.for_each_chunk([&](int64_t first, const Array& p, const Array& p_error) {
      value.middleRows(first, p.rows()) = times(p, head.v);
      error.middleRows(first, p.rows()) =
          times(p_error + sum_error * p, v_size) +
          static_cast<double>(head.k.rows()) * call.limits.smallest_normal;
    });
    apply_special_values(head, value, error, call.limits);
    y.middleCols(head.own, head.size) = value;
    bound.middleCols(head.own, head.size) = error;
  }
  return {expected(y, bound)};
}

/// A gradient and its error, which is inf where nothing can be asked.
struct Gradient {
  Array value;
  Array error;

  Gradient(const Matrix& like) : value(Array::Zero(like.rows, like.columns)), error(value) {}

  /// Adds `left right` to some of its rows, in one head's columns.
  void add(int64_t row, int64_t column, const Array& left, const Array& left_error,
           const Array& right) {
    value.block(row, column, left.rows(), right.cols()) += times(left, right);
    error.block(row, column, left.rows(), right.cols()) += times(left_error, right.abs());
  }
  Expected result(double flushed) const {
    return expected(value, error.isFinite().select(error + flushed, kUnconstrained));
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
  return {grad_q.result(flushed), grad_k.result(flushed), grad_v.result(flushed)};
}

std::vector<InputPlan> inputs(const Sizes& sizes) {
  if (sizes.dim % sizes.heads != 0)
    refuse("attention: {} heads do not divide the dim {}", sizes.heads, sizes.dim);
  if (sizes.heads % sizes.kv_heads != 0)
    refuse("attention: kv_heads is {}, which does not divide the {} heads", sizes.kv_heads,
           sizes.heads);
  const Dims keys{sizes.kv_heads, sizes.dim / sizes.heads};
  return {{"q", true, {sizes.heads, keys[1]}},
          {"k", true, keys, 1, sizes.across},
          {"v", true, keys, 1, sizes.across}};
}

/// Heads that are each as wide as the dim.
Variant with_heads(std::string name, int64_t heads, int64_t groups, bool cross, Params params) {
  const auto make = [=](const Sizes& sizes) {
    return inputs({sizes.lengths, sizes.dim * heads,
                   cross && !sizes.across ? backwards(sizes.lengths) : sizes.across, heads,
                   groups});
  };
  return {std::move(name), make, std::move(params), Takes::heads};
}

}  // namespace

Reference attention() {
  return {.name = "attention",
          .independent = Independent::rows,
          .forward = oracle,
          .variants = {{"", inputs, {}, Takes::heads},
                       with_heads("causal", 2, 2, false, {{"causal", true}}),
                       with_heads("grouped heads, other keys, a set scale", 4, 2, true,
                                  {{"scale", -0.75}}),
                       with_heads("causal, one group, other keys", 3, 1, true, {{"causal", true}})},
          .backward = backward,
          .whole_backward = true,
          .whole_inputs = {"k", "v"}};
}

}  // namespace jagbench::references
