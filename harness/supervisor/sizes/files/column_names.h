#pragma once

#include <string>
#include <string_view>

// What the name of a column says of its contents.
namespace jagbench {

enum class NameHint {
  /// An id, a time, a rate or a label.
  not_size,
  none,
  size,
};

/// `of_lists` is whether the column holds lists, whose lengths would be the sizes.
NameHint hint_of(std::string_view name, bool of_lists);

/// Whether it names running totals.
bool names_offsets(std::string_view name);

/// Whether it names how many items a row of a histogram stands for.
bool names_count(std::string_view name);

/// Equal for names that differ only in case, spaces and punctuation.
std::string folded_name(std::string_view name);

}  // namespace jagbench
