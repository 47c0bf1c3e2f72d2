#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/domain.h"

namespace jagbench {

/// How a backend is handed its ragged inputs. The elements are the same in all.
enum class Layout : uint8_t {
  contiguous,  ///< A list of separate contiguous tensors.
  transposed,  ///< Packed, with the ragged dim last in memory.
  holes,       ///< Packed, with unused rows after each item.
  packed,      ///< Values and offsets.
  offset,      ///< Packed from an unaligned address, with unused rows before and after.
  strided,     ///< A list of slices of wider tensors. Dense inputs are slices too.
  expanded,    ///< A list with a stride of 0 in each item. It needs inputs from `repeated`.
};

inline Names names_for(Layout /*any*/) {
  return {"contiguous", "transposed", "holes", "packed", "offset", "strided", "expanded"};
}

/// The layouts that can be timed are the first this many.
inline constexpr size_t kTimedLayouts = 3;

/// What one call includes.
enum class Timing : uint8_t {
  op,          ///< From the backend's own layout, planned.
  end_to_end,  ///< From a list of tensors to a list of tensors.
};

inline Names names_for(Timing /*any*/) { return {"op", "end-to-end"}; }

/// Whether an op's weights may differ from call to call, or a backend may prepare them once.
enum class Weights : uint8_t { changing, constant };
inline Names names_for(Weights /*any*/) { return {"changing", "constant"}; }

/// Training changes the weights at every step, so they can be constant only in a forward pass.
inline bool can_be_constant(const Op& op, Pass pass) {
  return op.has_weights && pass == Pass::forward;
}

/// A GPU's L2 cache before each call: as the last call left it, or flushed.
enum class L2 : uint8_t { warm, cold };
inline Names names_for(L2 /*any*/) { return {"warm", "cold"}; }

/// Whether a GPU's kernels are launched one by one, or replayed from a CUDA graph.
enum class LaunchMode : uint8_t { stream, graph };
inline Names names_for(LaunchMode /*any*/) { return {"stream", "graph"}; }

/// The items in a batch.
struct BatchCount {
  /// Empty for all that the source has.
  std::optional<int64_t> items;

  bool operator==(const BatchCount& other) const = default;
};

void to_json(Json& json, const BatchCount& batch);
void from_json(const Json& json, BatchCount& batch);

/// What defines a cell, or without its backend a problem. `all_axes` describes each member.
/// Cell ids are stored, and are made of the members that are set. So a new member must be a
/// `std::optional`, and empty wherever a cell behaves as it did before.
struct Axes {
  std::string op;
  std::string backend;
  Device device{};
  DType dtype{};
  Pass pass{};
  Layout layout{};
  Timing timing{};
  /// Of a cell, it is `constant` or else empty.
  std::optional<Weights> weights;
  std::optional<L2> l2;
  std::optional<LaunchMode> launch;
  std::string sizes;
  std::string sizes_kind;
  BatchCount batch;
  std::optional<double> target_fill;
  std::optional<int64_t> target_rows;
  int64_t dim = 0;
  /// Those that the op declares, such as "heads".
  NamedSizes size_axes;
  std::optional<std::string> kv_sizes;
  /// The sizes that a plug-in's op declares as axes. Their names are the plug-in's own, so they
  /// are kept apart from ours.
  std::optional<NamedSizes> shape;
  int threads = 1;
  Params params;
  int64_t buckets = 0;
  uint64_t seed = 0;
};

/// One member of Axes. Its flag, spec key, result key, validation, completion, schema, label and
/// report filter all follow from this.
struct Axis {
  /// Who gives its values.
  enum class Level : uint8_t { grid, sweep, plan };
  /// Where it applies. It is null in the other cells.
  enum class Scope : uint8_t { everywhere, gpu, generators, some_ops, constant_weights };

  /// The key in specs. The flag has hyphens for its underscores.
  std::string name;
  Member<Axes> member;
  Domain domain;
  std::string help;
  /// As a user would type it. Empty if there is none, or if it depends on other things.
  std::string fallback{};
  Scope scope = Scope::everywhere;
  Level level = Level::grid;
  /// The key in results.
  std::string key = name;
  /// Only if an op declares it.
  const SizeAxis* declared = nullptr;

  /// There must be a `fallback`.
  std::any default_value(const Catalog& catalog) const {
    return member.parsed(domain.parse(catalog, fallback));
  }
};

/// In the order of a result's keys. In a sweep, the last varies fastest.
const std::vector<Axis>& all_axes();

const Axis& axis_of(const Member<Axes>& member);

/// With every key, and null for an axis that does not apply.
void to_json(Json& json, const Axes& axes);
/// Refuses a value outside its domain. It ignores other keys.
void from_json(const Json& json, Axes& axes);

}  // namespace jagbench
