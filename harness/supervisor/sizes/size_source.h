#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <filesystem>
#include "harness/supervisor/sizes/generators.h"
#include "harness/supervisor/sizes/serving.h"
#include "harness/supervisor/sizes/size_file.h"

namespace jagbench {

struct BatchRequest {
  std::optional<int64_t> items;  ///< Empty for all of the source, in order.
  int64_t rows = 0;              ///< Only for generators, as is `fill`.
  std::optional<double> fill{};
  uint64_t seed = 0;
  /// What a generator is to make. `rows` is in its unit.
  const ItemKind* kind = &ItemKind::lengths();
};

/// In a run's folder.
inline constexpr const char* kSizesFolder = "sizes";

/// Where a batch's sizes come from: a generator, a built-in workload, a user's file or vLLM's
/// notation. Under a QueryMix, the stored sizes are the keys, and only `draw` adds the queries.
class SizeSource {
 public:
  /// A built-in name wins over a file of that name, which is still reached as "./name".
  /// Standard input, or any other pipe, is read once in a process, with the first settings given.
  explicit SizeSource(const std::string& name, const Settings& settings = {},
                      const ItemKind& expected = ItemKind::lengths());

  static std::vector<std::string> builtin_names();
  /// Whether it is one of those.
  static bool is_builtin(const std::string& name);
  /// The path that a source of this name is read from, if it is read from one.
  static std::optional<std::string> file_of(const std::string& name);
  /// What `is_generator` would say of it.
  static bool names_generator(const std::string& name);
  /// If nothing has this name, whether a file was meant and not a misspelt built-in.
  static bool looks_like_path(const std::string& name) {
    return name.find_first_of("/.*?") != std::string::npos;
  }

  /// Whether it makes sizes to order, at a given total and fill.
  bool is_generator() const { return generator_ != nullptr; }
  /// Whether its name spells out one batch, which is always run whole.
  bool is_one_batch() const { return kind_ == "generator" && !is_generator(); }
  /// What `draw` gives, unless a generator is asked for another kind.
  const ItemKind& holds() const { return mix_ != nullptr ? queries_and_keys() : *stored_.kind; }
  bool has_pairs() const { return &holds() == &queries_and_keys(); }
  /// A generator on its own makes any kind.
  bool offers(const ItemKind& kind) const {
    return &holds() == &kind || (is_generator() && !has_pairs());
  }
  /// All of a workload or a file, in order.
  const BatchSizes& stored() const { return stored_; }
  /// The same, from the smallest up.
  const BatchSizes& ranked() const { return ranked_; }
  /// Of stored sizes: the size of the `index`th of `items` evenly spaced quantiles.
  int64_t quantile(int64_t index, int64_t items) const {
    return ranked_.size_of(rank_at(index, items));
  }
  int64_t largest() const { return ranked_.size_of(ranked_.count() - 1); }
  /// Whether the sizes are the lengths of a file's texts.
  bool holds_texts() const { return holds_texts_; }
  /// Cuts the stored lengths to `most`, and notes how many `cause` has cut.
  void truncate(const std::string& name, int64_t most, const char* cause);

  /// Whether a setting of `kSizeSettings` has any bearing on it.
  bool heeds(std::string_view setting) const;
  /// "generator", "workload" or "file".
  const std::string& kind() const { return kind_; }
  /// What cell ids know the source by. A file is its name and its sizes, wherever it is kept.
  std::string identity() const {
    return (mix_ != nullptr ? mix_->name : "") + (is_changeable_ ? name_ + ':' + digest() : name_);
  }
  /// For a file: where a run keeps its sizes, from its folder. That copy has the same identity,
  /// under the same mix.
  std::filesystem::path stored_path() const {
    return std::filesystem::path(kSizesFolder) / digest() / name_;
  }
  /// Things passed over in a file, which the user should hear of.
  const std::vector<std::string>& notes() const { return notes_; }

  /// For a file: that a batch of `items` leaves out much longer items, if it does.
  std::optional<std::string> missed_tail(int64_t items) const;

  /// From stored sizes, the evenly spaced quantiles in seeded order. A generator needs
  /// `request.items`, and may throw Unreachable.
  BatchSizes draw(const BatchRequest& request) const;
  /// Itself, with that batch as its stored sizes.
  SizeSource with_stored_batch(const BatchRequest& request) const;

 private:
  /// Of a name without a mix.
  void open(const std::string& name, const Settings& settings, const ItemKind& expected);
  BatchSizes draw_unmixed(const BatchRequest& request) const;
  void load(const std::string& name, const Settings& settings, const ItemKind& expected);

  const std::string& digest() const;
  int64_t rank_at(int64_t index, int64_t items) const;

  std::string kind_;
  /// Of a file, without its folder.
  std::string name_;
  /// Whether its name alone does not tell its sizes.
  bool is_changeable_ = false;
  bool holds_texts_ = false;
  /// Empty until it is needed, since it takes a pass over every item.
  mutable std::string digest_;
  std::vector<std::string> notes_;
  const Generator* generator_ = nullptr;
  const QueryMix* mix_ = nullptr;
  BatchSizes stored_;
  BatchSizes ranked_;
};

}  // namespace jagbench
