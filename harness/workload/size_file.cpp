#include "harness/workload/size_file.h"

#include "harness/text/text_file.h"
#include "harness/workload/image_columns.h"
#include "harness/workload/size_fields.h"
#include "impl/core/error.h"

namespace jagbench {

SizeFile read_size_file(const std::filesystem::path& path, bool expect_images) {
  const std::string text = read_text_file(path);
  SizeFile file;
  std::optional<ImageColumns> header;
  int64_t header_place = 0;
  std::optional<ImageColumns> columns;
  size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::string_view field = only_field(line);
    if (field.empty()) continue;
    try {
      if (file.lengths.empty()) {
        if (const auto named = ImageColumns::named_by(line)) {
          header = named;
          header_place = std::ssize(file.headings);
          file.headings.emplace_back(field);
          continue;
        }
        if (header && header->could_hold(line)) {
          columns = header;
          file.headings.erase(file.headings.begin() + header_place);
        } else if (is_heading(field)) {
          file.headings.emplace_back(field);
          continue;
        } else if (expect_images) {
          columns = ImageColumns::unnamed(line);
        }
      }
      columns ? columns->read(line, file) : file.lengths.push_back(parse_length(field));
    } catch (const InputError& error) {
      refuse("{}, line {}: {}", printable(path.string()), number, error.what());
    }
  }
  if (file.lengths.empty()) refuse("{} holds no length; write one a line", quote(path.string()));
  return file;
}

}  // namespace jagbench
