#include "harness/workload/image_columns.h"

#include <algorithm>

#include "harness/text/text_file.h"
#include "harness/workload/size_fields.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

using Fields = std::vector<std::string_view>;

constexpr std::string_view kSeparators = "\t;, ";
/// A larger number is an area, an id or a file's size.
constexpr int64_t kLongestSide = int64_t{1} << 20;
constexpr int64_t kMostImages = 100'000'000;

/// Trimmed, with their quotes, up to the last that is not empty. A run of spaces is one separator.
Fields fields_of(std::string_view line, char separator) {
  Fields fields;
  bool quoted = false;
  for (size_t start = 0, i = 0; i <= line.size(); ++i) {
    // Within a field, as in a file's name, "#" starts no comment.
    const bool ends = i == line.size() ||
                      (!quoted && i > 0 && line[i - 1] == ' ' && line.substr(i).starts_with("# "));
    if (!ends && line[i] == '"') quoted = !quoted;
    if (!ends && (quoted || line[i] != separator)) continue;
    const std::string_view field = trim(line.substr(start, i - start));
    if (!field.empty() || separator != ' ') fields.push_back(field);
    if (ends) break;
    start = i + 1;
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

/// The column named `word` or its initial; or else the one whose name holds it, as "Height (px)".
std::optional<size_t> column_named(const Fields& fields, const std::string& word, bool loosely) {
  std::vector<size_t> exact;
  std::vector<size_t> loose;
  for (size_t i = 0; i < fields.size(); ++i) {
    std::string name = lower_case(fields[i]);
    std::erase(name, '"');
    if (name == word || (loosely && name == word.substr(0, 1))) exact.push_back(i);
    if (loosely && name.find(word) != std::string::npos) loose.push_back(i);
  }
  const std::vector<size_t>& found = exact.empty() ? loose : exact;
  // Two candidates are no answer, and a title above plain lengths may well have two.
  return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

}  // namespace

std::optional<ImageColumns> ImageColumns::named_by(std::string_view line) {
  const bool commented = line.starts_with('#');
  line = commented ? trim(line.substr(1)) : line;
  for (const char separator : kSeparators) {
    const Fields fields = fields_of(line, separator);
    const auto width = column_named(fields, "width", true);
    const auto height = width ? column_named(fields, "height", true) : std::nullopt;
    if (!height || height == width) continue;
    ImageColumns columns;
    columns.separator_ = separator;
    columns.columns_ = fields.size();
    columns.height_ = *height;
    columns.width_ = *width;
    columns.named_ = true;
    columns.commented_ = commented;
    columns.count_ = column_named(fields, "count", false);
    return columns;
  }
  return std::nullopt;
}

std::optional<ImageColumns> ImageColumns::unnamed(std::string_view line) {
  for (const char separator : kSeparators) {
    const Fields fields = fields_of(line, separator);
    const size_t first =
        std::ranges::find_if_not(fields, &std::string_view::empty) - fields.begin();
    if (fields.size() != first + 2) continue;
    ImageColumns columns;
    columns.separator_ = separator;
    columns.columns_ = fields.size();
    columns.height_ = first;
    columns.width_ = first + 1;
    return columns;
  }
  // One number is a length, and the sweep will say that its op takes none.
  if (only_field(line).find_first_of(kSeparators) == std::string_view::npos) return std::nullopt;
  refuse("{} is not a height and a width; more columns need a header that names those two",
         quote(line));
}

bool ImageColumns::could_hold(std::string_view line) const {
  const Fields fields = fields_of(line, separator_);
  if (commented_ && fields.size() != columns_) return false;
  return fields.size() > 1 && std::ranges::any_of(fields, [](std::string_view field) {
           return !field.empty() && !is_heading(field);
         });
}

void ImageColumns::read(std::string_view line, SizeFile& file) const {
  const Fields fields = fields_of(line, separator_);
  if (fields.size() > columns_)
    refuse("{} has {} columns, not {}", quote(line), fields.size(), columns_);
  const auto is_total = [](std::string_view field) { return lower_case(field) == "total"; };
  if (std::ranges::any_of(fields, is_total)) refuse("{} is a total, and not an image", quote(line));
  const auto number = [&](const char* what, size_t column, int64_t least, int64_t most) {
    if (column >= fields.size() || fields[column].empty())
      refuse("{} has no {}", quote(line), what);
    // Without a header, "1,024" is more likely a length than an image of 1 by 24.
    if (!named_ && fields[column].size() == 3 && fields[column].starts_with('0'))
      refuse("{} is not a height and a width", quote(line));
    return with_context(what, [&] { return parse_length(fields[column], least, most); });
  };
  const int64_t height = number("height", height_, 1, kLongestSide);
  const int64_t width = number("width", width_, 1, kLongestSide);
  const auto count = static_cast<size_t>(count_ ? number("count", *count_, 0, kMostImages) : 1);
  if (file.lengths.size() + count > kMostImages)
    refuse("there are more than {} images", kMostImages);
  file.lengths.insert(file.lengths.end(), count, height);
  file.widths.insert(file.widths.end(), count, width);
}

}  // namespace jagbench
