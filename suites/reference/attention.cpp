#include <array>

#include "impl/core/error.h"
#include "suites/reference/attention_head.h"
#include "suites/reference/tensor_cores.h"

namespace jagbench::references {
namespace {

int64_t groups_of(const OracleCall& call) { return call.problem.input("k").shape[0]; }

/// The columns of one head, or of one group, in an input of the call.
ArrayRef part_of(const OracleCall& call, const char* name, int64_t number) {
  const int64_t size = call.problem.input(name).shape[1];
  return array_of(call[name]).middleCols(number * size, size);
}

KeyGroup group_at(const OracleCall& call, int64_t group) {
  return {part_of(call, "k", group), part_of(call, "v", group)};
}

std::vector<Expected> oracle(const OracleCall& call) {
  return outputs_of(attention_output(call, groups_of(call),
                                     [&](int64_t group) { return group_at(call, group); }));
}

/// A gradient and its error, which is inf where nothing can be asked. Both are summed in the
/// matrices of the result, since with many keys each further copy costs as much as the products.
class Gradient {
 public:
  Gradient(const OracleCall& call, const char* name)
      : sum_{zeros_like(call[name]), zeros_like(call[name])},
        squared_steps_(Array::Zero(call.step ? call[name].rows : 0, call[name].columns)),
        size_(call.problem.input(name).shape[1]) {}

  /// Of `rows` rows from `first`, in the columns of `head`.
  Eigen::Ref<Array> value(int64_t first, int64_t rows, int64_t head) {
    return writable(sum_.value).block(first, head * size_, rows, size_);
  }
  Eigen::Ref<Array> error(int64_t first, int64_t rows, int64_t head) {
    return writable(sum_.bound).block(first, head * size_, rows, size_);
  }
  /// Adds the steps of the product `left right` to the rows from `first`.
  void add_steps(int64_t first, int64_t head, const Array& left_steps, const Array& right) {
    squared_steps_.block(first, head * size_, left_steps.rows(), size_) +=
        term_norms(left_steps, right).square();
  }
  void give_up(int64_t head) { error(0, sum_.bound.rows, head) = HUGE_VAL; }

  /// Each element is a sum of at most `terms` products.
  Expected result(int64_t terms, const OracleCall& call) && {
    const double least = static_cast<double>(terms) * call.limits.smallest_normal;
    const double relative = product_error(call, terms).of_value * call.limits.roundoff;
    for (size_t i = 0; i < sum_.bound.values.size(); ++i) {
      const double bound = sum_.bound.values[i] + least + relative * std::abs(sum_.value.values[i]);
      sum_.bound.values[i] = std::isfinite(bound) ? bound : kUnconstrained;
    }
    if (call.step) {
      const Array steps =
          kScatter * squared_steps_.sqrt() + 4 * one_step(array_of(sum_.value), call);
      sum_.steps = matrix_of(steps.isFinite().select(steps, kUnconstrained));
    }
    return std::move(sum_);
  }

 private:
  Expected sum_;
  /// The summed squares of what rounding the steps may add to its terms.
  Array squared_steps_;
  /// Of one head.
  int64_t size_;
};

/// With g = grad_y v', the gradient of a chunk's scores is p (g - sum(p g)).
struct ScoreGradient {
  /// `sum_error` is the relative error of the sums that the results go into.
  ScoreGradient(const Head& head, const Chunk& chunk, const ArrayRef& grad_y,
                const ArrayRef& grad_y_size, double sum_error, std::array<Scratch, 3>& scratch)
      : value(scratch[0].times_transpose(grad_y, chunk.key_rows(head.group.v()))),
        error(scratch[1].times_transpose(grad_y_size, chunk.key_rows(head.group.v_size()))),
        p_error(scratch[2].array(value.rows(), value.cols())) {
    const OracleCall& call = head.call;
    const double dot_error =
        (product_error(call, grad_y.cols()).at_most() + call.growth(head.terms) + 8) *
        head.roundoff;
    // The sum may be taken as grad_y . y, from a y that was rounded to the dtype.
    const Array y = head.rounding > 0 ? times(chunk.p, chunk.key_rows(head.group.v())) : Array();
    for (int64_t row = 0; row < value.rows(); ++row) {
      const KeyRange seen = chunk.seen(head.sight, row);
      for (auto* each : {&value, &error, &p_error}) zero_outside(seen, each->row(row));
      const auto part = [&](auto& all) { return all.row(row).segment(seen.begin, seen.size()); };
      const auto p = part(chunk.p);
      // Until they are overwritten below, the results hold g and its terms' summed magnitudes.
      const auto g = part(value);
      const auto g_size = part(error);
      const auto own_error = p * head.drift(chunk.first_row + row) + head.least;
      const auto gap = g - (p * g).sum();
      double sum_shift = (own_error * g.abs()).sum();
      if (head.rounding > 0)
        sum_shift += (grad_y_size.row(row) * (head.rounding * y.row(row).abs() + head.least)).sum();
      const auto gap_error = dot_error * (g_size + (p * g_size).sum()) + sum_shift;
      part(p_error) = own_error + sum_error * p;
      part(error) =
          std::abs(head.scale) * (part(p_error) * gap.abs() + (p + own_error) * gap_error) +
          head.least;
      part(value) = head.scale * p * gap;
    }
  }

  Eigen::Map<Array> value;
  Eigen::Map<Array> error;
  /// Of the probabilities, as terms of a sum.
  Eigen::Map<Array> p_error;
};

class Backward {
 public:
  explicit Backward(const OracleCall& call)
      : call_(call),
        heads_(call.problem.input("q").shape[0]),
        terms_(call["q"].rows * heads_ + call["k"].rows),
        grad_q_(call, "q"),
        grad_k_(call, "k"),
        grad_v_(call, "v") {}

  std::vector<Expected> gradients() && {
    const int64_t groups = groups_of(call_);
    for (int64_t group = 0, number = 0; call_["q"].rows > 0 && group < groups; ++group) {
      const KeyGroup keys = group_at(call_, group);
      const Array k_size = keys.k.abs();
      for (; number < (group + 1) * (heads_ / groups); ++number)
        add_head(Head(call_, keys, number), k_size, number, group);
    }
    return outputs_of(std::move(grad_q_).result(terms_, call_),
                      std::move(grad_k_).result(terms_, call_),
                      std::move(grad_v_).result(terms_, call_));
  }

 private:
  void add_head(const Head& head, const Array& k_size, int64_t number, int64_t group) {
    const ArrayRef given = part_of(call_, "grad_y", number);
    const Array all_grad_y = finite_part(given);
    const Array all_grad_y_size = all_grad_y.abs();
    const Array all_q_size = head.q.abs();
    const double sum_error =
        (product_error(call_, terms_).of_magnitude + 4) * head.roundoff + head.rounding;
    head.for_each_chunk([&](const Chunk& chunk) {
      const ArrayRef grad_y = chunk.own_rows(all_grad_y);
      const ArrayRef grad_y_size = chunk.own_rows(all_grad_y_size);
      const ScoreGradient scores(head, chunk, grad_y, grad_y_size, sum_error, scratch_);
      const int64_t row = chunk.first_row;
      add_times(scores.value, chunk.key_rows(head.group.k),
                grad_q_.value(row, chunk.rows(), number));
      add_times(scores.error, chunk.key_rows(k_size), grad_q_.error(row, chunk.rows(), number));
      const int64_t key = chunk.keys.begin;
      const int64_t keys = chunk.keys.size();
      add_transpose_times(scores.value, chunk.own_rows(head.q), grad_k_.value(key, keys, group));
      add_transpose_times(scores.error, chunk.own_rows(all_q_size),
                          grad_k_.error(key, keys, group));
      add_transpose_times(chunk.p, grad_y, grad_v_.value(key, keys, group));
      add_transpose_times(scores.p_error, grad_y_size, grad_v_.error(key, keys, group));
      if (call_.step) add_steps(head, chunk, grad_y, scores.value, number, group);
    });
    if (is_finite(given) && stays_finite(head, all_grad_y_size, all_q_size.sum() + k_size.sum()))
      return;
    grad_q_.give_up(number);
    grad_k_.give_up(group);
    grad_v_.give_up(group);
  }

  void add_steps(const Head& head, const Chunk& chunk, const Array& grad_y,
                 const Array& grad_scores, int64_t number, int64_t group) {
    const auto& p = chunk.p;
    const Array g = times_transpose(grad_y, chunk.key_rows(head.group.v()));
    const ColumnArray mean = (p * g).rowwise().sum();
    const Array own_steps = head.probability_steps(chunk);
    const Array p_steps = own_steps + p.colwise() * own_steps.rowwise().sum();
    const ColumnArray sum_steps =
        kScatter * (p_steps * g).square().rowwise().sum().sqrt() + 2 * one_step(mean, call_);
    const Array score_steps =
        std::abs(head.scale) * (p_steps * (g.colwise() - mean).abs() +
                                p * (one_step(g, call_).colwise() + sum_steps)) +
        one_step(grad_scores, call_);
    grad_q_.add_steps(chunk.first_row, number, score_steps, chunk.key_rows(head.group.k));
    grad_k_.add_steps(chunk.keys.begin, group, score_steps.transpose(), chunk.own_rows(head.q));
    grad_v_.add_steps(chunk.keys.begin, group, p_steps.transpose(), grad_y);
  }

  /// Whether a kernel does so on every step, also for the keys that it only masks. `total_size` is
  /// the summed magnitudes of the queries and the keys.
  static bool stays_finite(const Head& head, const Array& grad_y_size, double total_size) {
    const KeyGroup& keys = head.group;
    const double largest_gap =
        2 * (grad_y_size.rowwise() * keys.v_largest).rowwise().sum().maxCoeff();
    return is_finite(head.given_q) && keys.finite_keys && !head.overflows.any() &&
           (head.drift <= 1).all() &&
           largest_gap * (total_size + 1) * std::max(std::abs(head.scale), 1.0) +
                   keys.v_total.sum() <
               head.call.limits.largest;
  }

  const OracleCall& call_;
  int64_t heads_;
  int64_t terms_;
  Gradient grad_q_;
  Gradient grad_k_;
  Gradient grad_v_;
  std::array<Scratch, 3> scratch_;
};

std::vector<Expected> backward(const OracleCall& call) { return Backward(call).gradients(); }

std::vector<InputPlan> inputs(const Sizes& sizes) {
  const auto [heads, groups, size] = HeadSizes("attention", sizes);
  const int64_t value_dim = sizes.axis("value_dim", sizes.dim);
  if (value_dim % heads != 0)
    refuse("attention: {} heads do not divide the value_dim {}", heads, value_dim);
  return {{"q", true, {heads, size}},
          {"k", true, {groups, size}, 1, sizes.widths},
          {"v", true, {groups, value_dim / heads}, 1, sizes.widths}};
}

Variant plain() {
  const SizeAxis value_dim{.name = "value_dim",
                           .help =
                               "For attention: elements in a row of the output, which the heads "
                               "share (default: the dim)",
                           .fallback = std::monostate()};
  return {
      "", inputs, {}, {.second_batch = true, .axes = {heads_axis(), kv_heads_axis(), value_dim}}};
}

/// Heads that are each as wide as the dim.
Variant with_heads(std::string name, int64_t heads, int64_t groups, Params params,
                   Variant base = plain()) {
  return with_sizes(std::move(base), std::move(name), {{"heads", heads}, {"kv_heads", groups}},
                    std::move(params));
}

Variant other_keys(Variant base = plain()) {
  base.inputs = [inner = base.inputs](Sizes sizes) {
    if (!sizes.widths) sizes.widths = backwards(sizes.lengths);
    return inner(sizes);
  };
  return base;
}

/// `value_size` gives the width of a head's values from that of its keys.
Variant with_values(int64_t (*value_size)(int64_t)) {
  Variant variant = without_real_sizes(plain());
  variant.inputs = [value_size](Sizes sizes) {
    sizes.axes.try_emplace("value_dim",
                           sizes.axis("heads") * value_size(sizes.dim / sizes.axis("heads")));
    return inputs(sizes);
  };
  return variant;
}

std::vector<Variant> variants() {
  const Params causal{{"causal", true}};
  const auto window = [](double keys) { return Params{{"causal", true}, {"window", keys}}; };
  return {
      plain(), with_heads("causal", 2, 2, causal),
      with_heads("grouped heads, other keys, a set scale", 4, 2, {{"scale", -0.75}}, other_keys()),
      with_heads("causal, one group, other keys", 3, 1, causal, other_keys()),
      // One window lies within a kernel's tile of keys, and the other spans several.
      with_heads("a window of 3", 1, 1, window(3), without_real_sizes(plain())),
      with_heads("a window of 70, one group, other keys", 2, 1, window(70), other_keys()),
      with_heads("wider values, one group", 2, 1, {},
                 with_values([](int64_t size) { return 2 * size + 3; })),
      with_heads("causal, narrower values, other keys", 2, 2, causal,
                 other_keys(with_values([](int64_t size) { return (size + 1) / 2; })))};
}

}  // namespace

Reference attention() {
  return {.name = "attention",
          .independent = Independent::rows,
          .forward = oracle,
          .variants = variants(),
          .backward = backward,
          .whole_backward = true,
          .whole_inputs = {"k", "v"},
          .softmax = Softmax::of_scores};
}

}  // namespace jagbench::references
