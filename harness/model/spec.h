#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <any>
#include "harness/model/assessment.h"
#include "harness/model/axes.h"

namespace jagbench {

inline constexpr double kDefaultThreshold = 0.05;

/// A fraction that specs write as a percentage, since there a bare 1 or more would mean one.
struct Share {
  double fraction = 0;

  bool operator==(const Share& other) const = default;
};

void to_json(Json& json, const Share& share);
void from_json(const Json& json, Share& share);

/// The cells that have one of the listed values on every axis that has a list.
struct Grid {
  /// Each value is of its member's type. The keys point into `all_axes`, and so are in its order.
  std::map<const Axis*, std::vector<std::any>> lists{};
  /// Each op takes those that it knows.
  Params params{};
  /// For these cells alone, whatever the flag says.
  std::optional<Share> threshold{};
  /// The axes whose lists the user gave. The other lists are defaults.
  std::set<const Axis*> given{};

  bool has(const Member<Axes>& axis) const { return lists.contains(&axis_of(axis)); }
  bool was_given(const Member<Axes>& axis) const { return given.contains(&axis_of(axis)); }

  /// Empty if the axis has no list.
  template <class T>
  std::vector<T> values(T Axes::*axis) const {
    std::vector<T> typed;
    if (!has(axis)) return typed;
    for (const std::any& value : lists.at(&axis_of(axis))) typed.push_back(std::any_cast<T>(value));
    return typed;
  }

  template <class T>
  Grid with(T Axes::*axis, const std::vector<std::type_identity_t<T>>& values) const {
    Grid changed = *this;
    changed.lists[&axis_of(axis)].assign(values.begin(), values.end());
    return changed;
  }

  bool contains(const Axes& cell) const;
  double cell_count() const;
  /// Every combination of the lists but the backends', the last axis varying fastest.
  void for_each_problem(const std::function<void(const Axes&)>& visit) const;
};

/// All that the grids ask for. One that gives none asks for `changing`.
std::set<Weights> weights_in(const std::vector<Grid>& grids);

/// What holds for a whole sweep, and is no part of a cell's id.
struct Settings {
  std::optional<std::string> column;
  std::optional<std::string> count_by;
  std::optional<std::string> span;
  std::optional<std::string> tokenizer;
  /// No flag sets this. It is a model's, and stands in for `tokenizer` if the column holds text.
  std::optional<std::string> tokenizer_for_texts;
  std::optional<double> scale;
  std::optional<bool> offsets;
  std::optional<int64_t> max_length;
  std::string baseline = "padded";
  std::optional<Share> threshold;
  /// In seconds, as is `timeout`.
  double min_time = 0.5;
  /// In bytes. Empty for most of what is free when a problem starts.
  std::optional<int64_t> max_memory;
  double timeout = 300;
  Accuracy accuracy = Accuracy::ordinary;

  double threshold_or_default() const {
    return threshold ? threshold->fraction : kDefaultThreshold;
  }
};

/// Something that a flag or a spec's key sets: an axis, or a member of Settings.
struct Setting {
  std::string name;
  /// Without an `axis`.
  Member<Settings> member;
  Domain domain;
  std::string help;
  const Axis* axis = nullptr;

  std::string flag() const;
  /// As a user would type it. Empty if there is none, or if it depends on other things.
  std::string fallback() const;
  /// Whether its list may differ between grids.
  bool is_swept() const { return axis != nullptr && axis->level == Axis::Level::grid; }
  /// Several seeds repeat the sweep.
  bool takes_list() const { return is_swept() || name == "seed"; }
  /// Whether its flag stands alone, and means "true".
  bool is_switch() const { return domain.schema.value("type", "") == "boolean"; }
  bool names_sources() const { return name.ends_with("sizes"); }
};

const std::vector<Setting>& settings();
const Setting& setting_named(std::string_view name);
Names swept_axis_names();

/// A sweep, with flags and defaults applied and every value checked.
struct Spec {
  std::string name{};
  std::string description{};
  Settings settings{};
  /// All have the same lists for the axes of the whole sweep.
  std::vector<Grid> grids{};
  std::vector<Grid> exclusions{};
  /// The axes and parameters that must have an effect, or else be refused: all that the flags
  /// gave, and what the spec gave unless flags have chosen other sizes or ops.
  std::set<const Axis*> insisted{};
  std::set<std::string> insisted_params{};

  std::vector<uint64_t> seeds() const { return grids.front().values(&Axes::seed); }
};

/// As run.json stores it, which is itself a valid spec.
void to_json(Json& json, const Spec& spec);

/// Writes them over those of a stored spec.
void put_settings(const Settings& values, Json& stored_spec);
/// Of a stored spec. One that it lacks has its default, and a damaged one is refused.
Settings settings_in(const Json& stored_spec);

}  // namespace jagbench
