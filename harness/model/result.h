#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/model/assessment.h"
#include "harness/model/axes.h"
#include "harness/model/text/numbers.h"
#include "impl/core/random.h"

namespace jagbench {

enum class Status : uint8_t { ok, wrong, unsupported, skipped, crashed, timeout, invalid };

inline Names names_for(Status /*any*/) {
  return {"ok", "wrong", "unsupported", "skipped", "crashed", "timeout", "invalid"};
}

/// Whether it is a finding about the backend's own code, which no other measurement may replace.
inline bool is_refutation(Status status) {
  return status == Status::wrong || status == Status::invalid;
}

/// Whether the backend is to blame, and a command exits 1.
inline bool is_fault(Status status) {
  return is_refutation(status) || status == Status::crashed || status == Status::timeout;
}

/// What only an `ok` cell has. `measurement_fields` describes each member. A worker fills in those
/// that it alone can see, and the supervisor the rest. A count that could not be observed is empty,
/// never 0.
struct Measurement {
  double time_ns = 0;
  double time_low_ns = 0;
  double time_high_ns = 0;
  std::optional<double> device_time_ns;
  double rows_per_s = 0;
  double gb_per_s = 0;
  double gflop_per_s = 0;
  std::optional<double> ceiling_gb_per_s;
  std::optional<double> ceiling_gflop_per_s;
  std::optional<double> roofline_share;
  int64_t useful_bytes = 0;
  double useful_flops = 0;
  int64_t peak_bytes = 0;
  std::optional<int64_t> padding_bytes;
  std::optional<int64_t> workspace_bytes;
  std::string memory_method = "allocator";
  std::optional<bool> fits_in_cache;
  std::optional<int64_t> launches;
  double checked_share = 0;
  std::optional<double> compared_share;
  std::optional<int64_t> checked_calls;
  Accuracy accuracy = Accuracy::tight;
  std::optional<double> error_ulps;
  std::optional<double> preempted_share;
  int64_t calls_per_sample = 0;
  std::vector<double> samples_ns;
};

/// One cell: a line of results.jsonl. `result_fields` describes each member but the two structs.
struct Result {
  std::string id;
  std::string problem;
  Axes axes;
  std::optional<BatchLayout> backend_layout;
  std::optional<double> threshold;
  std::string unit = "rows";
  std::optional<std::string> input_shapes;
  std::optional<int64_t> items;
  std::optional<int64_t> rows;
  std::optional<int64_t> longest;
  std::optional<std::vector<int64_t>> size_quantiles;
  std::optional<double> fill;
  std::optional<double> work_fill;
  std::string host;
  Status status = Status::skipped;
  std::string reason;
  std::optional<int64_t> needed_bytes;
  std::optional<double> needed_seconds;
  std::optional<int64_t> leaked_bytes;
  /// Only if it is ok.
  Measurement measured;

  bool is_ok() const { return status == Status::ok; }

  /// Whether it crashed, hung, or lacked memory or time. A wrong result is not to be tried until it
  /// is right.
  bool is_worth_retrying() const {
    return status == Status::crashed || status == Status::timeout || needed_bytes || needed_seconds;
  }
};

/// A key of a result. Writing, reading, validation, the schema and the CSV's columns follow from
/// this. Stored runs must always open, so a key is never renamed, and a new one is either a
/// `std::optional` or `defaulted`.
template <class Owner>
struct Field {
  enum class Presence : uint8_t {
    /// Every result has it. If its member is a `std::optional`, it may be null or absent.
    always,
    /// A result that lacks it has the member's initial value.
    defaulted,
    /// It is left out where it would be null.
    if_set,
  };

  std::string key;
  Member<Owner> member;
  Domain domain;
  std::string help;
  Presence presence = Presence::always;

  bool is_required() const { return presence == Presence::always && !member.is_nullable; }
};

const std::vector<Field<Result>>& result_fields();
const std::vector<Field<Measurement>>& measurement_fields();

void to_json(Json& json, const Result& result);
/// Refuses a key that is missing or outside its domain. It ignores keys that it does not know.
void from_json(const Json& json, Result& result);

/// For a worker's part of one, so nothing is required.
void to_json(Json& json, const Measurement& measured);
void from_json(const Json& json, Measurement& measured);

/// A header's "plan": equal for the same cells, in any order.
class PlanDigest {
 public:
  void add(std::string_view cell_id) { sum_ += stable_hash(cell_id); }
  std::string text() const { return hex_of(sum_); }

 private:
  uint64_t sum_ = 0;
};

}  // namespace jagbench
