#include "harness/supervisor/sizes/files/size_file.h"

#include <algorithm>
#include <filesystem>

#include "harness/model/text/text_file.h"
#include "harness/supervisor/sizes/files/image_folder.h"
#include "harness/supervisor/sizes/files/literal_sizes.h"
#include "harness/supervisor/sizes/files/npy.h"
#include "harness/supervisor/sizes/files/simple_layout.h"
#include "harness/supervisor/sizes/files/size_fields.h"
#include "harness/supervisor/sizes/files/table_layout.h"

namespace jagbench {
namespace {

/// How much of a text is looked at to tell its format and its columns.
constexpr size_t kHeadBytes = size_t{16} << 20;

/// Says more than that a file is not text, if its first bytes tell what it is.
void refuse_other_formats(std::string_view start) {
  using namespace std::string_view_literals;
  for (const auto& [signature, format] :
       {std::pair{"PK\x03\x04"sv, "a zip archive, such as .xlsx, .npz or .pt"},
        {"PAR1\x15"sv, "Parquet"},
        {"ARROW1\0"sv, "Arrow"},
        {"\x80\x04\x95"sv, "a pickle"},
        {"\x80\x05\x95"sv, "a pickle"}}) {
    if (start.starts_with(signature))
      refuse("it is {}; save the sizes as CSV, JSON or .npy", format);
  }
  for (const auto& [signature, tool] : {std::pair{"\x28\xb5\x2f\xfd"sv, "zstd"},
                                        {"\xfd\x37zXZ"sv, "xz"},
                                        {"BZh91AY&SY"sv, "bzip2"}}) {
    if (start.starts_with(signature))
      refuse("only gzip is unpacked; pipe it from '{} -dc', and name the file -", tool);
  }
}

/// As `print(*lengths)` writes them. Two could be an image, and "1,234,567" is one number.
bool is_one_line_of_numbers(std::string_view head, const SizeOptions& options) {
  const std::string_view line = trim(head.substr(0, head.find_last_not_of(" \n") + 1));
  if (options.expect_images || !options.column.empty() ||
      line.find_first_not_of("0123456789., ") != std::string_view::npos ||
      number_in(line, {.separator = '\n'})) {
    return false;
  }
  const auto commas = std::ranges::count(line, ',');
  if (commas == 0) return std::ranges::count(line, ' ') >= 2;
  // In "1,024 2,048" there is no telling which parts the numbers.
  const auto is_bare_space = [](char before, char c) { return c == ' ' && before != ','; };
  return commas >= 2 && line.find(",,") == std::string_view::npos &&
         std::ranges::adjacent_find(line, is_bare_space) == line.end();
}

void read_text(TextStream& text, const std::string& path, SizeCollector& sizes) {
  const std::string_view head = text.peek(kHeadBytes);
  const std::string_view lines =
      head.size() < kHeadBytes ? head : head.substr(0, head.rfind('\n') + 1);
  const SizeOptions& options = sizes.options();
  // First, so that no richer format can change what a simple file means.
  std::optional<TableLayout> layout = proven_simple_layout(lines, options);
  if (!layout && (starts_literal(head) || is_one_line_of_numbers(head, options))) {
    const std::string name = lower_case(std::filesystem::path(path).filename().string());
    const bool is_json_lines =
        name.find(".jsonl") != std::string::npos || name.find(".ndjson") != std::string::npos;
    return read_literal_sizes(text, head, is_json_lines, sizes);
  }
  if (!layout) layout = table_layout(lines, options);
  // It is no table, so reading it as a simple file finds the line at fault.
  if (!layout) layout = simple_layout(lines, options);
  read_table(text, *layout, sizes);
}

SizeFile read_any(const std::string& path, const SizeOptions& options) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) return read_image_folder(path);
  ByteStream bytes(path);
  SizeCollector sizes(options, bytes.stored_size());
  try {
    if (is_npy(bytes.start())) {
      read_npy(bytes, sizes);
    } else {
      TextStream text([&](char* buffer, size_t size) { return bytes.read(buffer, size); });
      read_text(text, path, sizes);
    }
    return sizes.finish();
  } catch (const InputError&) {
    refuse_other_formats(bytes.start());
    throw;
  }
}

}  // namespace

bool is_standard_input(const std::string& path) {
  std::error_code error;
  return path == "-" && !std::filesystem::exists(path, error);
}

std::string printable_name(const std::string& path) {
  return is_standard_input(path) ? "standard input" : printable(path);
}

SizeFile read_size_file(const std::string& path, const SizeOptions& options) {
  const std::string name = printable_name(path);
  try {
    SizeFile file = read_any(path, options);
    if (path == "-" && !is_standard_input(path))
      file.notes.emplace_back("read the file of that name, and not standard input");
    for (std::string& note : file.notes) note = fmt::format("{}: {}", name, note);
    return file;
  } catch (const PlacedError& error) {
    refuse("{}, {}", name, error.what());
  } catch (const InputError& error) {
    refuse("{}: {}", name, error.what());
  }
}

}  // namespace jagbench
