#include "harness/model/text/text_file.h"

#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "harness/model/text/text_stream.h"
#include "impl/core/error.h"

namespace jagbench {

std::string read_text_file(const std::filesystem::path& path) {
  constexpr size_t kLargestFileBytes = size_t{1} << 30;
  return with_context("cannot read " + quote(path.string()), [&] {
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
    if (!file) refuse("{}", std::strerror(errno));
    size_t total = 0;
    TextStream text([&](char* buffer, size_t size) {
      const size_t count = std::fread(buffer, 1, size, file.get());
      if (std::ferror(file.get()) != 0) refuse("{}", std::strerror(errno));
      total += count;
      if (total > kLargestFileBytes) refuse("it is larger than 1 GiB");
      return count;
    });
    return std::string(text.peek(SIZE_MAX));
  });
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view trim(std::string_view text) {
  // Size files bring tens of millions of fields, and nearly all have nothing to lose.
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (text.empty() || (is_visible(text.front()) && is_visible(text.back()))) return text;
  for (size_t before = std::string_view::npos; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\xc2\xa0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace jagbench
