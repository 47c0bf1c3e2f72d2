#include "suites/reference/attention_head.h"

#include <map>

#include "suites/reference/inner_loops.h"
#include "suites/reference/tensor_cores.h"

namespace jagbench::references {
namespace {

/// A probability's steps that do not grow with its score: the exponential and the division.
constexpr double kOwnSteps = 1.5;

/// Null for a parameter that is unset, or that the op does not have.
const double* number_if_set(const Problem& problem, const char* name) {
  const auto found = problem.params.find(name);
  return found != problem.params.end() ? std::get_if<double>(&found->second) : nullptr;
}

double scale_of(const Problem& problem, int64_t size) {
  const double* given = number_if_set(problem, "scale");
  return given != nullptr ? *given : 1 / std::sqrt(static_cast<double>(std::max<int64_t>(size, 1)));
}

/// The last query is level with the last key.
Sight sight_of(const OracleCall& call, int64_t keys) {
  const double* window = number_if_set(call.problem, "window");
  return {keys, call.problem.param<bool>("causal"),
          call.first_row + 1 + keys - call.problem.lengths[call.item],
          window != nullptr ? std::min(static_cast<int64_t>(*window), keys) : keys};
}

ArrayRef columns_of_head(const OracleCall& call, int64_t number) {
  const int64_t size = call.problem.input("q").shape[1];
  return array_of(call["q"]).middleCols(number * size, size);
}

/// How far one row's probabilities move when its scores are off by `errors`. Large errors do not
/// follow slopes, but they are harmless as long as no key can come near the top one.
RowArray moved_by_scores(const RowArray& p, const RowArray& scores, const RowArray& errors) {
  if (errors.maxCoeff() <= 0.5) return p * errors;
  int64_t top = 0;
  const double peak = scores.maxCoeff(&top);
  RowArray moved = (p(top) * (scores - peak + errors + errors(top)).exp() - p).abs();
  moved(top) = 0;
  return moved.sum() <= 0.5 ? moved : RowArray::Constant(p.cols(), HUGE_VAL);
}

/// Adds what a probability may lose however small it is, times each value that the row sees.
void add_least_errors(const Head& head, Array& bound) {
  const ArrayRef sizes = head.group.v_size();
  RowArray seen_total = RowArray::Zero(bound.cols());
  KeyRange summed;
  for (int64_t row = 0; row < bound.rows(); ++row) {
    const KeyRange seen = head.sight.of(row);
    if (seen.begin >= summed.end) {
      summed = {seen.begin, seen.begin};
      seen_total = 0;
    }
    for (; summed.end < seen.end; ++summed.end) seen_total += sizes.row(summed.end);
    for (; summed.begin < seen.begin; ++summed.begin) seen_total -= sizes.row(summed.begin);
    bound.row(row) += head.least * seen_total.abs() +
                      static_cast<double>(head.terms) * head.call.limits.smallest_normal;
  }
}

/// A NaN that a query sees must show. What an inf does, or a NaN that the mask hides, depends on
/// the tiling, as it does between PyTorch's own kernels.
void apply_special_values(const Head& head, Array& y, Array& bound) {
  const KeyGroup& group = head.group;
  const FloatLimits& limits = head.call.limits;
  // For each column of `group.nans`, the latest key so far that has one.
  std::vector<int64_t> latest_nans(static_cast<size_t>(y.cols()) + 1, -1);
  for (int64_t row = 0, key = 0; row < y.rows(); ++row) {
    const KeyRange seen = head.sight.of(row);
    for (; key < std::min(seen.end, group.nans.rows()); ++key) {
      for (int64_t column = 0; column <= y.cols(); ++column) {
        if (group.nans(key, column)) latest_nans[static_cast<size_t>(column)] = key;
      }
    }
    const bool nan_row = head.given_q.row(row).hasNaN() || latest_nans.back() >= seen.begin;
    const bool lost_row =
        !group.finite_keys || !head.given_q.row(row).allFinite() || head.overflows(row);
    for (int64_t column = 0; column < y.cols(); ++column) {
      const bool lost_column = !(group.v_total(column) <= limits.largest);
      if (seen.size() == 0) {
        bound(row, column) = lost_column || !group.finite_keys ? kUnconstrained : 0;
      } else if (nan_row || (!lost_row && latest_nans[static_cast<size_t>(column)] >= seen.begin)) {
        y(row, column) = NAN;
        bound(row, column) = 0;
      } else if (lost_row || lost_column) {
        bound(row, column) = kUnconstrained;
      } else if (head.drift(row) > 1) {
        // Whatever the weights, the result is a mean of the values that the query sees.
        const double reach =
            (group.v_and_size.col(column).segment(seen.begin, seen.size()) - y(row, column))
                .abs()
                .maxCoeff();
        const auto keys = static_cast<double>(seen.size());
        const double growth = std::max(keys, product_error(head.call, seen.size()).at_most());
        const double slack = (growth + 24) * head.roundoff + 2 * head.rounding + keys * head.least;
        bound(row, column) =
            reach + slack * group.v_largest(column) + keys * limits.smallest_normal;
      }
    }
  }
}

/// Whatever its weights, a row is a mean of the values that it sees.
void limit_to_range_of_values(const Head& head, const Array& y, Array& steps) {
  const ArrayRef v = head.group.v();
  RowArray low(y.cols());
  RowArray high(y.cols());
  KeyRange covered{-1, -1};
  for (int64_t row = 0; row < y.rows(); ++row) {
    const KeyRange seen = head.sight.of(row);
    if (seen.begin != covered.begin) {
      covered = {seen.begin, seen.begin};
      low = HUGE_VAL;
      high = -HUGE_VAL;
    }
    for (; covered.end < seen.end; ++covered.end) {
      low = low.min(v.row(covered.end));
      high = high.max(v.row(covered.end));
    }
    const Array range = (high - y.row(row)).max(y.row(row) - low) +
                        2 * one_step(high.abs().max(low.abs()), head.call);
    if (seen.size() == 0) steps.row(row) = 0;
    if (seen.size() > 0) steps.row(row) = (steps.row(row) < range).select(steps.row(row), range);
  }
}

/// For each key, the root of how many are equal to it. The scores of those round alike, so their
/// errors add up in full and do not scatter.
RowArray roots_of_repeats(const Head& head) {
  const Array& k = head.group.k;
  const auto key_at = [&](int64_t row) {
    return std::vector(k.row(row).begin(), k.row(row).end());
  };
  std::map<std::vector<double>, int64_t> counts;
  for (int64_t row = 0; row < k.rows(); ++row) ++counts[key_at(row)];
  RowArray roots(k.rows());
  for (int64_t row = 0; row < k.rows(); ++row)
    roots(row) = std::sqrt(static_cast<double>(std::min(counts[key_at(row)], head.terms)));
  return roots;
}

struct HeadOutput {
  Array value, bound, steps;
};

HeadOutput output_of(const Head& head) {
  const OracleCall& call = head.call;
  const int64_t rows = head.q.rows();
  const int64_t size = head.group.value_size();
  const ProductError error = product_error(call, head.terms);
  const double sum_error = (error.of_magnitude + 4) * head.roundoff;
  HeadOutput y{Array(rows, size), Array(rows, size), Array(call.step ? rows : 0, size)};
  const RowArray repeats = call.step ? roots_of_repeats(head) : RowArray();
  head.for_each_chunk([&](const Chunk& chunk) {
    const Array means = times(chunk.p, chunk.key_rows(head.group.v_and_size));
    chunk.own_rows(y.value) = means.leftCols(size);
    chunk.own_rows(y.bound) =
        means.rightCols(size).colwise() * (chunk.own_rows(head.drift) + sum_error) +
        error.of_value * head.roundoff * means.leftCols(size).abs();
    if (!call.step) return;
    const Array p_steps = head.probability_steps(chunk);
    // The tight bound already takes the rounding of the probabilities themselves in full.
    const Array own = one_step(kOwnSteps * chunk.p, call);
    const Array scattered =
        own + (p_steps - own).rowwise() * repeats.segment(chunk.keys.begin, chunk.keys.size());
    chunk.own_rows(y.steps) = kScatter * term_norms(scattered, chunk.key_rows(head.group.v())) +
                              means.leftCols(size).abs().colwise() * p_steps.rowwise().sum();
  });
  add_least_errors(head, y.bound);
  if (call.step) limit_to_range_of_values(head, y.value, y.steps);
  apply_special_values(head, y.value, y.bound);
  return y;
}

}  // namespace

void for_each_chunk(const ArrayRef& q, const ArrayRef& k, double scale, const Sight& sight,
                    const std::function<void(const Chunk&)>& visit) {
  // With fewer rows, reading the keys again for each chunk would cost more than the cache saves.
  const int64_t step = 12 * std::clamp<int64_t>(2048 / std::max<int64_t>(sight.window, 1), 1, 4);
  Scratch scores;
  for (int64_t first = 0; first < q.rows(); first += step) {
    const int64_t rows = std::min(step, q.rows() - first);
    const KeyRange keys{sight.of(first).begin, sight.of(first + rows - 1).end};
    Chunk chunk{
        first, keys,
        scores.times_transpose(q.middleRows(first, rows), k.middleRows(keys.begin, keys.size()))};
    for (int64_t row = 0; row < rows; ++row) {
      const KeyRange seen = chunk.seen(sight, row);
      zero_outside(seen, chunk.p.row(row));
      softmax_in_place(chunk.p.row(row).data() + seen.begin, seen.size(), scale);
    }
    visit(chunk);
  }
}

KeyGroup::KeyGroup(Array keys, const ArrayRef& values)
    : k(std::move(keys)),
      v_and_size(values.rows(), 2 * values.cols()),
      k_largest(RowArray::Zero(k.cols())),
      v_largest(RowArray::Zero(values.cols())),
      v_total(v_largest),
      finite_keys(is_finite(k)) {
  const int64_t size = values.cols();
  for (int64_t key = 0; key < k.rows(); ++key) v_total += values.row(key).abs();
  v_and_size.leftCols(size) = values;
  if (!finite_keys || !v_total.allFinite()) {
    nans.resize(k.rows(), size + 1);
    nans.leftCols(size) = values.isNaN();
    nans.col(size) = k.isNaN().rowwise().any();
    k = finite_part(k);
    v_and_size.leftCols(size) = finite_part(values);
  }
  for (int64_t key = 0; key < k.rows(); ++key) {
    auto row = v_and_size.row(key);
    row.tail(size) = row.head(size).abs();
    v_largest = v_largest.max(row.tail(size));
    k_largest = k_largest.max(k.row(key).abs());
  }
}

Head::Head(const OracleCall& oracle_call, const KeyGroup& its_group, int64_t number)
    : call(oracle_call),
      group(its_group),
      given_q(columns_of_head(call, number)),
      q(finite_part(given_q)),
      sight(sight_of(call, group.k.rows())),
      scale(scale_of(call.problem, q.cols())),
      terms(sight.window),
      roundoff(call.limits.roundoff),
      rounding(size_of(call.problem.dtype()) == 2 ? limits_of(call.problem.dtype()).roundoff : 0),
      least(std::max(call.limits.smallest_normal,
                     rounding * limits_of(call.problem.dtype()).smallest_normal)) {
  const ColumnArray magnitude = (q.abs().rowwise() * group.k_largest).rowwise().sum();
  const ColumnArray score_error =
      (product_error(call, q.cols()).at_most() + 8) * roundoff * std::abs(scale) * magnitude;
  drift = (2 * score_error).unaryExpr([](double x) { return std::expm1(std::min(x, 1.0)); }) +
          (call.growth(terms) + 24) * roundoff + rounding;
  overflows = magnitude * std::max(std::abs(scale), 1.0) > call.limits.largest / 4;
}

/// The steps are the scaled query, the score, its distance from the peak, the exponential and the
/// probability.
Array Head::probability_steps(const Chunk& chunk) const {
  const auto& p = chunk.p;
  if (p.size() == 0) return p;
  const auto rows = chunk.own_rows(q);
  const auto keys = chunk.key_rows(group.k);
  const Array scores = scale * times_transpose(rows, keys);
  const Array score_steps =
      one_step(scores.abs() + std::abs(scale) * term_norms(rows, Array(keys.transpose())), call);
  const Array below_peak = (p > 0).select(-(p.colwise() / p.rowwise().maxCoeff()).log(), 0);
  Array steps = one_step(p * (below_peak / 2 + kOwnSteps), call);
  for (int64_t row = 0; row < p.rows(); ++row) {
    const KeyRange seen = chunk.seen(sight, row);
    if (seen.size() == 0) continue;
    const auto part = [&](auto& all) { return all.row(row).segment(seen.begin, seen.size()); };
    part(steps) += moved_by_scores(part(p), part(scores), part(score_steps));
  }
  return steps;
}

Expected attention_output(const OracleCall& call, int64_t groups,
                          const std::function<KeyGroup(int64_t)>& group_at) {
  const Dims& shape = call.problem.outputs.front().shape;
  const int64_t heads = shape[0];
  const int64_t size = shape[1];
  Array y(call["q"].rows, heads * size);
  Array bound(y.rows(), y.cols());
  Array steps(call.step ? y.rows() : 0, y.cols());
  for (int64_t index = 0, number = 0; y.size() > 0 && index < groups; ++index) {
    const KeyGroup group = group_at(index);
    for (; number < (index + 1) * (heads / groups); ++number) {
      const HeadOutput head = output_of(Head(call, group, number));
      y.middleCols(number * size, size) = head.value;
      bound.middleCols(number * size, size) = head.bound;
      steps.middleCols(number * size, size) = head.steps;
    }
  }
  return with_steps(expected(y, bound), call, [&]() -> const Array& { return steps; });
}

}  // namespace jagbench::references
