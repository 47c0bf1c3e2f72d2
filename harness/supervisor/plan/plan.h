#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/model/messages.h"
#include "harness/model/spec.h"
#include "harness/supervisor/sizes/size_source.h"

namespace jagbench {

/// One point of a sweep and the backends to compare on it, each of which is a cell.
struct PlannedProblem {
  std::string id;
  Axes axes;
  /// The one of the op's that suits the sizes.
  const Variant* variant;
  /// Whether its source gives each item both lengths. Its sizes then count pairs of a query and a
  /// key.
  bool has_pairs = false;
  std::vector<std::string> backends{};
  /// By backend, where a grid gave one. The last grid's stands.
  std::map<std::string, double> thresholds{};

  std::optional<double> own_threshold(const std::string& backend) const;
  std::string cell_id(const std::string& backend) const;
  Axes cell_axes(const std::string& backend) const;
  /// A few words, for progress.
  std::string label() const;
};

/// By a size file's name, the copy of its sizes that a run keeps.
using StoredSizes = std::map<std::string, std::string>;

/// A spec's problems, each once.
class Plan {
 public:
  /// Reads the size files, and refuses whatever would stop the sweep later or be silently ignored.
  /// Those in `stored` are taken from there instead.
  Plan(const Catalog& catalog, const Spec& spec, StoredSizes stored = {});

  const std::vector<PlannedProblem>& problems() const { return problems_; }
  /// Drops the problems with other ids.
  void keep_only(const std::set<std::string>& ids);
  size_t cell_count() const;
  bool uses_gpu() const;
  /// Refuses if no cell has a backend or an op of one of the user's plug-ins.
  void require_plugins_planned(const Catalog& catalog) const;
  /// Equal for two plans of the same cells.
  std::string digest() const;
  std::vector<std::string> notes() const;
  /// `name` is a problem's "sizes" or "kv_sizes".
  const SizeSource& source(const std::string& name) const { return sources_.at(name); }

  std::vector<std::string> source_names() const;

  /// Draws the problem's sizes; throws Unreachable if its generator cannot.
  BatchSizes batch_of(const PlannedProblem& problem) const;
  /// With those sizes.
  ProblemSetup setup_of(const PlannedProblem& problem) const;

 private:
  void add(const Catalog& catalog, const Spec& spec, const Grid& grid, const Axes& point);
  /// Those of the grid's backends that no exclusion covers.
  Names wanted_backends(const Spec& spec, const Grid& grid, Axes axes);
  void vet(const Catalog& catalog, const PlannedProblem& problem);
  const SizeSource& source_named(const Catalog& catalog, const Grid& grid, const std::string& name);
  std::string contents_of(const std::string& source) const;
  void require_all_used(const Catalog& catalog, const Spec& spec);

  Settings settings_;
  StoredSizes stored_;
  /// The positions of the exclusions that have covered nothing.
  std::set<size_t> idle_exclusions_;
  std::map<std::string, SizeSource> sources_;
  /// Of sources that a size setting passes by.
  std::vector<std::string> size_notes_;
  /// By op, a source that it was paired with and cannot take.
  std::map<std::string, std::string> unsuited_;
  /// Sources that spell out a batch, and were given a number of items.
  std::set<std::string> whole_batches_;
  /// Axes that were given and apply to none of the ops.
  Names idle_axes_;
  /// Whether constant weights were asked for, and no cell has them.
  bool idle_constants_ = false;
  /// Why an op cannot take its dim, for each problem of which that is so.
  Names misfits_;
  std::vector<PlannedProblem> problems_;
  /// By id, while they are being added.
  std::map<std::string, size_t> positions_;
};

}  // namespace jagbench
