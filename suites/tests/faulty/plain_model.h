#pragma once

#include <string_view>

#include "impl/core/named.h"
#include "suites/tests/faulty/bugs.h"

// The parts of plain models, with switches for their bugs. They round every stage to the problem's
// dtype, as the ops allow, so their twins show that the bounds leave room for that.
namespace jagbench::faulty::plain {

using Numbers = std::vector<double>;

/// One item of a call, and the bug that is switched on, if any.
struct Item {
  const Call& call;
  int64_t number;
  std::string_view bug;
  Values inputs = call.inner.inputs();

  /// Empty if it was left out.
  Numbers operator[](const std::string& name) const {
    const Value* value = find_named(inputs, name);
    return value != nullptr ? value->tensor(value->is_ragged() ? number : 0).to_doubles()
                            : Numbers();
  }
  int64_t rows() const { return call.problem.lengths[number]; }
  double rounded(double value) const { return round_to(call.problem.dtype(), value); }
};

struct HeadShape {
  int64_t heads, groups, size, value_size, rows, keys;
  bool causal;
  double scale;
  int64_t window = INT32_MAX;
};

/// Of an op with an input `q`, and with keys of so many `groups`.
HeadShape head_shape_of(const Item& item, int64_t groups);

Numbers attend(const Item& item, const Numbers& q, const Numbers& k, const Numbers& v,
               const HeadShape& shape);

/// The op `attention`.
Numbers attention(const Item& item);

/// Rows [first, first + count) of `weight` and `bias`, applied to `rows` rows.
Numbers project(const Item& item, const Numbers& x, int64_t rows, const Numbers& weight,
                const Numbers& bias, int64_t first, int64_t count);

/// `op` as `compute` gives it, with the switch `name`.
Bug switched(const char* name, const char* op, Numbers (*compute)(const Item&));

}  // namespace jagbench::faulty::plain
