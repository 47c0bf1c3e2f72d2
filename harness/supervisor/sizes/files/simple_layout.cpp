#include "harness/supervisor/sizes/files/simple_layout.h"

#include <algorithm>

#include "harness/model/text/text_file.h"
#include "harness/supervisor/sizes/files/column_names.h"
#include "harness/supervisor/sizes/files/size_fields.h"

namespace jagbench {
namespace {

constexpr std::string_view kImageSeparators = "\t;, ";

Fields filled_fields(std::string_view line, char separator) {
  Fields fields;
  split_fields(line, {separator}, fields);
  fields.resize(filled_width(fields));
  return fields;
}

struct ImageHeader {
  TableLayout layout;
  /// Empty in a comment.
  std::string text;
  bool commented;

  /// Whether `line` has several columns, so that the header was no title above plain lengths.
  bool could_head(std::string_view line) const {
    const Fields fields = filled_fields(line, layout.dialect.separator);
    if (commented && fields.size() != layout.columns) return false;
    return fields.size() > 1 && std::ranges::any_of(fields, [](std::string_view field) {
             return !field.empty() && !is_heading(field);
           });
  }
};

/// If `line` names a height and a width, perhaps behind a "#" as NumPy writes it.
std::optional<ImageHeader> image_header(std::string_view line) {
  const bool commented = line.starts_with('#');
  for (const char separator : kImageSeparators) {
    const Fields names = filled_fields(commented ? trim(line.substr(1)) : line, separator);
    if (const auto choice = image_columns(names)) {
      return ImageHeader{
          {.dialect = {separator}, .columns = names.size(), .has_header = true, .choice = *choice},
          std::string(only_field(line)),
          commented};
    }
  }
  return std::nullopt;
}

/// Just two columns are the height and the width. Refuses more.
TableLayout headless_images(std::string_view line) {
  for (const char separator : kImageSeparators) {
    const Fields fields = filled_fields(line, separator);
    const size_t first =
        std::ranges::find_if_not(fields, &std::string_view::empty) - fields.begin();
    if (fields.size() != first + 2) continue;
    return {.dialect = {separator},
            .columns = fields.size(),
            .choice = {.size = first, .width = first + 1},
            .notes = {kTookTwoColumns}};
  }
  // One number is a length, and the sweep will say that its op takes none.
  if (only_field(line).find_first_of(kImageSeparators) == std::string_view::npos) return {};
  refuse(
      "{} is not a height and a width; more columns need a header that names those two, or "
      "--column",
      quote(line));
}

bool names_one_length(std::string_view heading) {
  // Under "size", 480,640 is as likely an image.
  return heading.find_first_of(kImageSeparators) == std::string_view::npos &&
         hint_of(heading, false) == NameHint::size &&
         folded_name(heading).find("size") == std::string::npos;
}

/// Goes through the lines above the sizes.
struct Preamble {
  /// The layout, if the sizes start at `line`.
  std::optional<TableLayout> read(std::string_view line, bool expect_images) {
    const std::string_view field = only_field(line);
    if (auto named = image_header(line);
        named && (!field.empty() || !header || header->text.empty())) {
      header = std::move(named);
    } else if (field.empty()) {
      return std::nullopt;
    } else if (header && header->could_head(line)) {
      std::erase(headings, header->text);
      return header->layout;
    } else if (!is_heading(field)) {
      return expect_images ? headless_images(line) : TableLayout();
    }
    if (!field.empty()) headings.emplace_back(field);
    return std::nullopt;
  }

  /// What may be a header, until the first sizes show whether it is.
  std::optional<ImageHeader> header;
  std::vector<std::string> headings;
};

}  // namespace

TableLayout simple_layout(std::string_view head, const SizeOptions& options) {
  TextStream text(head);
  Preamble above;
  std::optional<TableLayout> layout;
  std::string_view line;
  while (!layout && above.headings.size() < kSampledRows && text.next_line(line)) {
    if (line.empty() || is_fence(line)) continue;
    at_place("line", text.line_number(),
             [&] { layout = above.read(line, options.expect_images && options.column.empty()); });
  }
  if (!layout && !above.headings.empty()) {
    refuse("it holds no {}: there is no column of numbers in lines such as {}",
           options.expect_images || above.header ? "height,width" : "length",
           quote(above.headings[std::min<size_t>(1, above.headings.size() - 1)]));
  }
  if (!layout) return {.first_line = text.line_number() + 1};

  layout->first_line = text.line_number();
  if (layout->dialect.separator == 0 && !above.headings.empty())
    layout->has_header = names_one_length(unquoted(above.headings.back()));
  if (!options.column.empty()) {
    Column only;
    if (!above.headings.empty()) only.name = unquoted(above.headings.back());
    choose_columns({only}, options);
    if (!above.headings.empty() && options.column != "1") above.headings.pop_back();
  }
  for (const std::string& heading : above.headings) layout->note_heading(heading);
  return *layout;
}

std::optional<TableLayout> proven_simple_layout(std::string_view head, const SizeOptions& options) {
  if (!options.column.empty()) return std::nullopt;
  try {
    TableLayout layout = simple_layout(head, options);
    TableLayout trial = layout;
    // Counts could make the trial as large as the file.
    trial.choice.count.reset();
    TextStream text(head);
    SizeCollector sizes(options);
    read_table(text, trial, sizes, kSampledRows);
    sizes.finish();
    return layout;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace jagbench
