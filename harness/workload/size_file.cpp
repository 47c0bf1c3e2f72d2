#include "harness/workload/size_file.h"

#include "harness/text/text_file.h"
#include "harness/workload/image_columns.h"
#include "harness/workload/size_fields.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

class Reader {
 public:
  explicit Reader(bool expect_images) : expect_images_(expect_images) {}

  void read(std::string_view line) {
    const std::string_view field = only_field(line);
    if (!started_) started_ = starts_sizes(line, field);
    if (!started_ || field.empty()) return;
    columns_ ? columns_->read(line, file)
             : file.lengths.push_back(parse_length(field, 0, kLongestItem));
  }

  bool wants_images() const { return expect_images_ || header_; }

  SizeFile file;

 private:
  /// Takes note of a line above the sizes, or else works out their columns from their first line.
  bool starts_sizes(std::string_view line, std::string_view field) {
    if (const auto named = ImageColumns::named_by(line);
        named && (!field.empty() || header_text_.empty())) {
      header_ = named;
      header_text_ = field;
    } else if (field.empty()) {
      return false;
    } else if (header_ && header_->could_hold(line)) {
      columns_ = header_;
      std::erase(file.headings, header_text_);
      return true;
    } else if (!is_heading(field)) {
      if (expect_images_) columns_ = ImageColumns::unnamed(line);
      file.columns_assumed = columns_.has_value();
      return true;
    }
    if (!field.empty()) file.headings.emplace_back(field);
    return false;
  }

  bool expect_images_;
  bool started_ = false;
  /// What may be a header, until the first sizes show whether it is. Its text is empty in a
  /// comment.
  std::optional<ImageColumns> header_;
  std::string header_text_;
  std::optional<ImageColumns> columns_;
};

}  // namespace

SizeFile read_size_file(const std::filesystem::path& path, bool expect_images) {
  const std::string text = read_text_file(path);
  Reader reader(expect_images);
  size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    try {
      reader.read(line);
    } catch (const InputError& error) {
      refuse("{}, line {}: {}", printable(path.string()), number, error.what());
    }
  }
  if (reader.file.lengths.empty()) {
    refuse("{} holds no {}; write one a line", quote(path.string()),
           reader.wants_images() ? "height,width" : "length");
  }
  return std::move(reader.file);
}

}  // namespace jagbench
