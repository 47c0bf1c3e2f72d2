#pragma once

#include "harness/model/text/json_fwd.h"
#include "harness/supervisor/sizes/size_source.h"
#include "suites/cases/input_spec.h"

// What a sweep's axes mean to each op.
namespace jagbench {

/// Null if the op cannot take the kind of sizes that `source` holds.
const Variant* variant_for(const Reference& reference, const SizeSource& source);

/// A grid's `point` with the op's "params", and with the dim and heads that it really gets. Axes
/// that do not apply to it are null.
Json op_axes(const Op& op, const Variant& variant, const Json& point, const Json& given_params);

/// Refuses a source of keys that cannot go with the queries'.
void require_keys_for(const Op& op, const Json& point, const SizeSource& queries,
                      const SizeSource& keys);

InputSpec input_spec_of(const Json& axes, const Variant& variant, Lengths lengths);

}  // namespace jagbench
