#include "harness/supervisor/sizes/files/column_choice.h"

#include <algorithm>
#include <cmath>

#include "harness/model/text/numbers.h"
#include "harness/model/text/text_file.h"
#include "harness/supervisor/sizes/files/column_names.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

using Columns = std::vector<Column>;
using Positions = std::vector<size_t>;

template <class Test>
Positions positions_where(size_t count, const Test& holds) {
  Positions found;
  for (size_t i = 0; i < count; ++i) {
    if (holds(i)) found.push_back(i);
  }
  return found;
}

/// The column named `word` or its initial; or else the one whose name holds it, as "Height (px)".
std::optional<size_t> column_named(const std::vector<std::string>& names, const std::string& word,
                                   bool loosely) {
  Positions found = positions_where(names.size(), [&](size_t i) {
    return names[i] == word || (loosely && names[i] == word.substr(0, 1));
  });
  if (found.empty() && loosely) {
    found = positions_where(names.size(),
                            [&](size_t i) { return names[i].find(word) != std::string::npos; });
  }
  // Two candidates are no answer, and a title above plain lengths may well have two.
  return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

std::string label_of(const Columns& columns, size_t i) {
  return columns[i].name.empty() ? std::to_string(i + 1) : quote(columns[i].name);
}

std::string labels_of(const Columns& columns, const Positions& positions) {
  std::vector<std::string> labels;
  for (const size_t i : positions) labels.push_back(label_of(columns, i));
  return alternatives(labels);
}

/// By its number, its very name, or its name in another spelling.
std::optional<size_t> find_column(const Columns& columns, std::string_view wanted) {
  if (const auto number = parse_number(wanted); number && *number >= 1 &&
                                                *number <= static_cast<double>(columns.size()) &&
                                                *number == std::floor(*number)) {
    return static_cast<size_t>(*number) - 1;
  }
  Positions found =
      positions_where(columns.size(), [&](size_t i) { return columns[i].name == wanted; });
  if (const std::string folded = folded_name(wanted); found.empty() && !folded.empty()) {
    found = positions_where(columns.size(),
                            [&](size_t i) { return folded_name(columns[i].name) == folded; });
  }
  if (found.size() > 1) {
    refuse("columns {} and {} are both named {}; give --column a number", found[0] + 1,
           found[1] + 1, quote(wanted));
  }
  return found.empty() ? std::nullopt : std::optional(found.front());
}

ColumnChoice asked_columns(const Columns& columns, const std::string& asked) {
  const auto position_of = [&](std::string_view wanted) {
    if (const auto found = find_column(columns, wanted)) return *found;
    refuse("there is no column {}; --column takes {}", quote(wanted),
           labels_of(columns, positions_where(columns.size(), [](size_t) { return true; })));
  };
  const std::vector<std::string_view> parts = split(asked, ',');
  const bool comma_in_name = std::ranges::count(columns, asked, &Column::name) > 0;
  if (parts.size() == 1 || comma_in_name) return {.size = position_of(asked)};
  if (parts.size() > 2) refuse("--column takes one column, or a height and a width");
  return {.size = position_of(trim(parts[0])), .width = position_of(trim(parts[1]))};
}

bool is_mostly_fractions(const Column& column) {
  const auto is_fraction = [](double number) { return number != std::floor(number); };
  return 2 * std::ranges::count_if(column.numbers, is_fraction) > std::ssize(column.numbers);
}

size_t clear_size_column(const Columns& columns, const SizeOptions& options) {
  if (columns.size() == 1) return 0;
  const bool has_names = std::ranges::any_of(columns, [](auto& one) { return !one.name.empty(); });
  const auto hint = [&](size_t i) {
    if (options.offsets && names_offsets(columns[i].name)) return NameHint::size;
    // Beside named columns, one without a name is an index.
    if (has_names && columns[i].name.empty()) return NameHint::not_size;
    return hint_of(columns[i].name, columns[i].of_lists());
  };
  const auto where = [&](const auto& holds) { return positions_where(columns.size(), holds); };
  const Positions named = where([&](size_t i) { return hint(i) == NameHint::size; });
  Positions best =
      where([&](size_t i) { return hint(i) == NameHint::size && !columns[i].numbers.empty(); });
  if (named.empty())
    best = where([&](size_t i) { return hint(i) == NameHint::none && columns[i].is_numeric(); });
  if (best.empty()) {
    const Positions numeric = where([&](size_t i) { return columns[i].is_numeric(); });
    if (numeric.empty()) refuse("no column holds numbers or lists");
    refuse("no column is clearly the size; --column takes {}", labels_of(columns, numeric));
  }

  const auto needs_scale = [&](size_t i) { return is_mostly_fractions(columns[i]); };
  if (!options.scale && !named.empty() && !std::ranges::all_of(best, needs_scale))
    std::erase_if(best, needs_scale);
  // A tokenizer's ids and its mask are one answer.
  const auto agrees = [&](size_t i) {
    return (columns[i].of_lists() || columns[best[0]].of_lists()) &&
           columns[i].numbers == columns[best[0]].numbers;
  };
  if (!std::all_of(best.begin() + 1, best.end(), agrees)) {
    refuse("the size could be column {}; choose with --column{}", labels_of(columns, best),
           has_names || columns.size() != 2 ? "" : " (1,2 for images), or name them length,count");
  }
  return best.front();
}

ColumnChoice guessed_columns(const Columns& columns, const SizeOptions& options) {
  std::vector<std::string_view> names;
  for (const Column& column : columns)
    names.push_back(column.is_numeric() ? std::string_view(column.name) : "");
  if (auto images = image_columns(names)) {
    images->note = fmt::format("took {} and {} for the height and the width",
                               label_of(columns, images->size), label_of(columns, *images->width));
    return *images;
  }
  if (options.expect_images && columns.size() == 2 && columns[0].name.empty())
    return {.size = 0, .width = 1, .note = kTookTwoColumns};
  const size_t size = clear_size_column(columns, options);
  if (columns.size() == 1 && columns[0].name.empty()) return {};
  return {.size = size,
          .note = fmt::format("took {}column {} for the sizes",
                              columns[size].of_lists() ? "the lengths of the lists in " : "",
                              label_of(columns, size))};
}

}  // namespace

std::optional<ColumnChoice> image_columns(const std::vector<std::string_view>& names) {
  std::vector<std::string> lower;
  for (const std::string_view name : names) std::erase(lower.emplace_back(lower_case(name)), '"');
  const auto width = column_named(lower, "width", true);
  const auto height = width ? column_named(lower, "height", true) : std::nullopt;
  if (!height || height == width) return std::nullopt;
  return ColumnChoice{
      .size = *height, .width = width, .count = column_named(lower, "count", false)};
}

ColumnChoice choose_columns(const Columns& columns, const SizeOptions& options) {
  ColumnChoice choice = options.column.empty() ? guessed_columns(columns, options)
                                               : asked_columns(columns, options.column);
  const auto add_note = [&](const std::string& text) {
    choice.note += (choice.note.empty() ? "" : "; ") + text;
  };
  choice.of_lists = columns[choice.size].of_lists();
  if (const std::vector<double>& lengths = columns[choice.size].numbers;
      choice.of_lists && std::ranges::count(lengths, 1) == std::ssize(lengths)) {
    add_note("its first lists each hold one value, and a list inside a list counts as one");
  }
  const Positions counts = positions_where(columns.size(), [&](size_t i) {
    // For images only the one spelling counts, as it does in a simple file.
    const std::string& name = columns[i].name;
    return i != choice.size && (choice.width ? lower_case(name) == "count" : names_count(name));
  });
  if (counts.empty() || options.offsets) return choice;
  choice.count = counts.front();
  add_note("repeated each row by its " + label_of(columns, *choice.count));
  return choice;
}

std::string alternatives(const std::vector<std::string>& labels) {
  constexpr size_t kMostListed = 12;
  std::string text;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (i == kMostListed) return text + fmt::format(" or {} more", labels.size() - i);
    text += (i == 0 ? "" : i + 1 == labels.size() ? " or " : ", ") + labels[i];
  }
  return text;
}

}  // namespace jagbench
