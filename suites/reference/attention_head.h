#pragma once

#include <functional>

#include "suites/reference/products.h"

// Attention for one head of one item, wherever its keys are kept.
namespace jagbench::references {

/// Keys [begin, end).
struct KeyRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

inline void zero_outside(const KeyRange& seen, Eigen::Ref<RowArray> row) {
  row.head(seen.begin) = 0;
  row.tail(row.cols() - seen.end) = 0;
}

/// Which keys each of some queries sees. Neither end of the range ever moves back.
struct Sight {
  int64_t keys;
  bool causal;
  /// How many keys the first query sees under a causal mask without a window. It may be negative.
  int64_t lead = 1;
  int64_t window = keys;

  KeyRange of(int64_t row) const {
    if (!causal) return {0, keys};
    return {std::max<int64_t>(row + lead - window, 0), std::max<int64_t>(row + lead, 0)};
  }
};

/// The probabilities of some rows, for the keys that any of them sees. Hidden ones are 0.
struct Chunk {
  int64_t first_row;
  KeyRange keys;
  Eigen::Map<Array> p;

  int64_t rows() const { return p.rows(); }
  /// Those of `all`'s rows that belong to these queries, and to these keys.
  template <class All>
  auto own_rows(All&& all) const {
    return all.middleRows(first_row, rows());
  }
  template <class All>
  auto key_rows(All&& all) const {
    return all.middleRows(keys.begin, keys.size());
  }
  /// The columns of `p` that its `row` sees.
  KeyRange seen(const Sight& sight, int64_t row) const {
    const KeyRange range = sight.of(first_row + row);
    return {range.begin - keys.begin, range.end - keys.begin};
  }
};

/// Goes through all the rows of `q`, in chunks whose scores fit in a cache.
void for_each_chunk(const ArrayRef& q, const ArrayRef& k, double scale, const Sight& sight,
                    const std::function<void(const Chunk&)>& visit);

/// The keys and values of one group of heads, with whatever is not finite taken for 0.
struct KeyGroup {
  KeyGroup(Array keys, const ArrayRef& values);

  int64_t value_size() const { return v_and_size.cols() / 2; }
  ArrayRef v() const { return v_and_size.leftCols(value_size()); }
  ArrayRef v_size() const { return v_and_size.rightCols(value_size()); }

  Array k;
  /// The values beside their magnitudes, so that one product gives a mean of both.
  Array v_and_size;
  /// For each column. The total is of the magnitudes as they were given, and may not be finite.
  RowArray k_largest, v_largest, v_total;
  bool finite_keys;
  /// Empty if all is finite. Otherwise a row for each key: where its value is NaN, and then whether
  /// any of the key is.
  Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> nans;
};

/// One head of the call's queries, with whatever is not finite taken for 0.
struct Head {
  Head(const OracleCall& oracle_call, const KeyGroup& its_group, int64_t number);

  void for_each_chunk(const std::function<void(const Chunk&)>& visit) const {
    references::for_each_chunk(q, group.k, scale, sight, visit);
  }
  /// What rounding the steps may add to the errors of a chunk's probabilities, before they are
  /// divided by their sum. A row that may have any weights gets inf.
  Array probability_steps(const Chunk& chunk) const;

  const OracleCall& call;
  const KeyGroup& group;
  /// As they were given.
  ArrayRef given_q;
  Array q;
  Sight sight;
  double scale;
  /// The most terms in a sum over keys. A hidden key adds an exact 0, which costs nothing.
  int64_t terms;
  double roundoff;
  /// What rounding a probability to a 16-bit type may cost: relatively, and at the least.
  double rounding;
  double least;
  /// For each row, the relative error of its probabilities. Above 1 they may be anything.
  ColumnArray drift;
  Eigen::Array<bool, Eigen::Dynamic, 1> overflows;
};

/// Attention for the call's input `q`. `group_at` gives each of the `groups` in turn.
Expected attention_output(const OracleCall& call, int64_t groups,
                          const std::function<KeyGroup(int64_t group)>& group_at);

}  // namespace jagbench::references
