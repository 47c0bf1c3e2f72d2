#include "harness/model/result.h"

namespace jagbench {
namespace {

template <class Owner>
void write_fields(const std::vector<Field<Owner>>& fields, const Owner& owner, Json& json) {
  for (const Field<Owner>& field : fields) {
    Json value = field.member.get(owner);
    if (!value.is_null() || field.presence != Field<Owner>::Presence::if_set)
      json[field.key] = std::move(value);
  }
}

template <class Owner>
void read_fields(const std::vector<Field<Owner>>& fields, const Json& json, Owner& owner) {
  for (const Field<Owner>& field : fields)
    read_key(json, field.key, field.domain, !field.is_required(), field.member, owner);
}

}  // namespace

const std::vector<Field<Result>>& result_fields() {
  using namespace domains;
  using enum Field<Result>::Presence;
  static const std::vector<Field<Result>> fields{
      {"id", &Result::id, text(), "The same for this cell in any run"},
      {"problem", &Result::problem, text(), "The same for the cells that may be compared"},
      {"backend_layout", &Result::backend_layout, one_of("layout", all_names<BatchLayout>()),
       "How the backend holds a batch"},
      {"threshold", &Result::threshold, positive(), "The slowdown that its grid allows", if_set},
      {"unit", &Result::unit, text(), "What the sizes count", defaulted},
      {"input_shapes", &Result::input_shapes, text(), "Only for a plug-in's op", if_set},
      {"items", &Result::items, whole(), "In the batch, if one was made"},
      {"rows", &Result::rows, whole(), "In all the items together"},
      {"longest", &Result::longest, whole(), "The rows of the longest item"},
      {"size_quantiles", &Result::size_quantiles, domains::list_of(whole(), 0),
       "The items' sizes at up to 65 evenly spaced ranks"},
      {"fill", &Result::fill, not_negative(), "Real rows over padded rows"},
      {"work_fill", &Result::work_fill, not_negative(), "Useful work over padded work"},
      {"host", &Result::host, text(), "Where it ran"},
      {"status", &Result::status, one_of("status", all_names<Status>()), "How it ended"},
      {"reason", &Result::reason, text(), "Why it is not ok", defaulted},
      {"needed_bytes", &Result::needed_bytes, whole(), "Its peak, if skipped for memory", if_set},
      {"needed_seconds", &Result::needed_seconds, positive(), "A call, if skipped for time",
       if_set},
      {"leaked_bytes", &Result::leaked_bytes, whole(), "In each call, if it leaks", if_set},
  };
  return fields;
}

const std::vector<Field<Measurement>>& measurement_fields() {
  using namespace domains;
  using enum Field<Measurement>::Presence;
  using M = Measurement;
  static const std::vector<Field<M>> fields{
      {"time_ns", &M::time_ns, positive(), "The median time of one call"},
      {"time_low_ns", &M::time_low_ns, positive(), "The low end of its 95% interval"},
      {"time_high_ns", &M::time_high_ns, positive(), "The high end of its 95% interval"},
      {"device_time_ns", &M::device_time_ns, not_negative(), "The median between a GPU's events"},
      {"rows_per_s", &M::rows_per_s, not_negative(), "Real rows a second"},
      {"gb_per_s", &M::gb_per_s, not_negative(), "Useful bytes a nanosecond"},
      {"gflop_per_s", &M::gflop_per_s, not_negative(), "Useful FLOPs a nanosecond"},
      {"ceiling_gb_per_s", &M::ceiling_gb_per_s, positive(), "The CPU's peak bandwidth"},
      {"ceiling_gflop_per_s", &M::ceiling_gflop_per_s, positive(), "The CPU's peak arithmetic"},
      {"roofline_share", &M::roofline_share, not_negative(), "Its larger share of those peaks"},
      {"useful_bytes", &M::useful_bytes, whole(), "In one call"},
      {"useful_flops", &M::useful_flops, not_negative(), "In one call"},
      {"peak_bytes", &M::peak_bytes, whole(), "Inputs, outputs and workspace"},
      {"padding_bytes", &M::padding_bytes, whole(), "The peak's padding and holes"},
      {"workspace_bytes", &M::workspace_bytes, whole(), "The peak's scratch, masks and tables"},
      {"memory_method", &M::memory_method, text(), "What counted the peak", defaulted},
      {"fits_in_cache", &M::fits_in_cache, boolean(), "Whether the peak fits the last level"},
      {"launches", &M::launches, whole(), "Kernel launches in one call"},
      {"checked_share", &M::checked_share, not_negative(),
       "What the oracle computed of the output"},
      {"compared_share", &M::compared_share, not_negative(), "What was held to any bound"},
      {"checked_calls", &M::checked_calls, whole(), "The calls whose outputs were checked"},
      {"accuracy", &M::accuracy, one_of("accuracy", all_names<Accuracy>()), "Their lowest grade",
       defaulted},
      {"error_ulps", &M::error_ulps, not_negative(),
       "Their largest error, in units of the last place"},
      {"preempted_share", &M::preempted_share, not_negative(),
       "What other programs took of a typical turn"},
      {"calls_per_sample", &M::calls_per_sample, whole(), "The calls that each round timed"},
      {"samples_ns", &M::samples_ns, domains::list_of(positive(), 1),
       "Each round's mean time of a call"},
  };
  return fields;
}

void to_json(Json& json, const Result& result) {
  json = {{"id", result.id}, {"problem", result.problem}};
  to_json(json, result.axes);
  write_fields(result_fields(), result, json);
  if (result.is_ok()) to_json(json, result.measured);
}

void from_json(const Json& json, Result& result) {
  if (!json.is_object()) refuse("expected a JSON object");
  read_fields(result_fields(), json, result);
  from_json(json, result.axes);
  if (result.is_ok() || result.fill) {
    if (!result.items || !result.rows || !result.longest || !result.fill)
      refuse(R"(its batch needs all of "items", "rows", "longest" and "fill")");
  }
  if (!result.is_ok()) return;
  Measurement& measured = result.measured;
  read_fields(measurement_fields(), json, measured);
  // Where a run does not say, only the oracle compared anything.
  measured.compared_share = measured.compared_share.value_or(measured.checked_share);
}

void to_json(Json& json, const Measurement& measured) {
  write_fields(measurement_fields(), measured, json);
}

void from_json(const Json& json, Measurement& measured) {
  for (const Field<Measurement>& field : measurement_fields()) {
    if (json.contains(field.key)) field.member.set(measured, json[field.key]);
  }
}

}  // namespace jagbench
