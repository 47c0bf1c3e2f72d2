#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/workload/generators.h"

namespace jagbench {

struct BatchRequest {
  std::optional<int64_t> items;  ///< Empty for all of the source, in order.
  int64_t rows = 0;              ///< Only for generators, as is `fill`.
  std::optional<double> fill{};
  uint64_t seed = 0;
};

/// Where a batch's lengths come from: a generator, a built-in workload or a user's file.
class SizeSource {
 public:
  /// A built-in name wins over a file of that name, which is still reached as "./name".
  explicit SizeSource(const std::string& name);

  static bool is_builtin(const std::string& name);
  /// If nothing has this name, whether a file was meant and not a misspelt built-in.
  static bool looks_like_path(const std::string& name) {
    return name.find_first_of("/.") != std::string::npos;
  }

  bool is_generator() const { return generator_ != nullptr; }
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
  Lengths draw(const BatchRequest& request) const;

 private:
  void load_file(const std::string& path);
  int64_t quantile(int64_t index, int64_t items) const;

  std::string kind_;
  std::string identity_;
  std::vector<std::string> notes_;
  const Generator* generator_ = nullptr;
  Lengths in_order_;
  std::vector<int64_t> sorted_;
};

}  // namespace jagbench
