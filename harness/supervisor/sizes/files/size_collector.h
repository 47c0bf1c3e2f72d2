#pragma once

#include <string_view>

#include "harness/supervisor/sizes/files/placed_error.h"
#include "harness/supervisor/sizes/files/size_file.h"

namespace jagbench {

/// A number, and for refusals how its file wrote it. Without a text it is printed.
struct Written {
  double value = 0;
  std::string_view text{};
};

/// Makes sizes of the numbers in a file of any format, and refuses those that cannot be.
class SizeCollector {
 public:
  /// `stored_bytes` is the file's size on disk, if known.
  explicit SizeCollector(SizeOptions options, int64_t stored_bytes = 0);

  const SizeOptions& options() const { return options_; }
  /// For when the column has chosen a list, and says nothing of the records in it.
  void forget_column() { options_.column.clear(); }
  bool has_same_sizes(const SizeCollector& other) const {
    return file_.lengths == other.file_.lengths && file_.widths == other.file_.widths;
  }

  /// `count` is how many items have this size.
  void add_length(Written number, Written count = {1});
  void add_image(Written height, Written width, Written count = {1});
  /// Refuses so many more items, if they would be too many.
  void require_room(int64_t items) const;
  void note(std::string text) { file_.notes.push_back(std::move(text)); }

  /// Refuses a file without sizes.
  SizeFile finish();

 private:
  int64_t length_of(Written number);
  size_t repeats(Written count) const;

  SizeOptions options_;
  int64_t most_items_;
  SizeFile file_;
  std::optional<double> last_offset_;
  int64_t rounded_to_zero_ = 0;
};

}  // namespace jagbench
