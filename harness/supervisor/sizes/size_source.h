#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/sizes/files/size_file.h"
#include "harness/supervisor/sizes/generators.h"

namespace jagbench {

struct BatchRequest {
  std::optional<int64_t> items;  ///< Empty for all of the source, in order.
  int64_t rows = 0;              ///< Only for generators, as is `fill`.
  std::optional<double> fill{};
  uint64_t seed = 0;
  /// Whether a generator is to make images, of `rows` pixels in all.
  bool images = false;
};

struct ItemSize {
  /// Or the height of an image.
  int64_t length = 0;
  int64_t width = 1;

  /// In rows or pixels.
  int64_t size() const { return length * width; }
};

/// Where a batch's lengths come from: a generator, a built-in workload or a user's file.
class SizeSource {
 public:
  /// A built-in name wins over a file of that name, which is still reached as "./name".
  /// Standard input, or any other pipe, is read once in a process, with the first options given.
  explicit SizeSource(const std::string& name, const SizeOptions& options = {});

  static std::vector<std::string> builtin_names();
  static bool is_builtin(const std::string& name);
  /// If nothing has this name, whether a file was meant and not a misspelt built-in.
  static bool looks_like_path(const std::string& name) {
    return name.find_first_of("/.") != std::string::npos;
  }

  bool is_generator() const { return generator_ != nullptr; }
  /// False for a generator, which makes either.
  bool holds_images() const { return stored_.widths.has_value(); }
  /// All of a workload or a file, in order.
  const BatchSizes& stored() const { return stored_; }
  /// Of stored sizes: the rows or pixels of the `index`th of `items` evenly spaced quantiles.
  int64_t quantile(int64_t index, int64_t items) const {
    return ranked(rank_at(index, items)).size();
  }
  int64_t largest() const { return ranked(stored_.lengths.size() - 1).size(); }
  /// Of stored sizes: the item with `rank` smaller ones before it.
  ItemSize ranked(int64_t rank) const {
    const int64_t key = (*by_size_)[static_cast<size_t>(rank)];
    if (!holds_images()) return {key};
    const int64_t height = key & ((int64_t{1} << kHeightBits) - 1);
    return {height, (key >> kHeightBits) / height};
  }
  /// Whether the setting "column", "scale", "offsets" or "max_length" has any bearing on it.
  bool heeds(std::string_view setting) const;
  /// "generator", "workload" or "file".
  const std::string& kind() const { return kind_; }
  /// What cell ids know the source by. A file is its name and its lengths, wherever it is kept.
  const std::string& identity() const { return identity_; }
  /// Things passed over in a file, which the user should hear of.
  const std::vector<std::string>& notes() const { return notes_; }

  /// For a file: that a batch of `items` leaves out much longer items, if it does.
  std::optional<std::string> missed_tail(int64_t items) const;

  /// From stored sizes, the evenly spaced quantiles in seeded order. A generator needs
  /// `request.items`, and may throw Unreachable.
  BatchSizes draw(const BatchRequest& request) const;
  /// For a generator of lengths: itself, with that batch as its stored sizes.
  SizeSource with_stored_batch(const BatchRequest& request) const;

 private:
  static constexpr int kHeightBits = std::bit_width(static_cast<uint64_t>(kLongestSide));

  void load(const std::string& name, const SizeOptions& options);
  /// Says whether any item was longer.
  bool truncate(const std::string& name, std::vector<int64_t>& lengths, int64_t most);
  void store(SizeFile sizes);
  int64_t rank_at(int64_t index, int64_t items) const;

  std::string kind_;
  std::string identity_;
  std::vector<std::string> notes_;
  const Generator* generator_ = nullptr;
  BatchSizes stored_;
  bool is_folder_ = false;
  /// The stored lengths, from the smallest up. For an image, its pixels above the bits of its
  /// height.
  std::shared_ptr<const std::vector<int64_t>> by_size_;
};

}  // namespace jagbench
