#include "harness/text/text_file.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr size_t kLargestFileBytes = size_t{1} << 30;

std::string read_bytes(const std::filesystem::path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) refuse("{}", std::strerror(errno));
  std::string bytes;
  std::array<char, 65536> buffer{};
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    bytes.append(buffer.data(), count);
    if (bytes.size() > kLargestFileBytes) refuse("it is larger than 1 GiB");
  }
  if (std::ferror(file.get()) != 0) refuse("{}", std::strerror(errno));
  return bytes;
}

/// Null for UTF-8. Without a mark, UTF-16 shows in the zero byte of its first character.
const char* utf16_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xff\xfe") || (bytes[0] != 0 && bytes[1] == 0)) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff") || (bytes[0] == 0 && bytes[1] != 0)) return "UTF-16BE";
  return nullptr;
}

std::string to_utf8(std::string bytes, const char* encoding) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) refuse("this system cannot read {}", encoding);
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) refuse("it is not text: byte {} is invalid", bytes.size() - in_left + 1);
  text.resize(text.size() - out_left);
  return text;
}

void normalise_line_ends(std::string& text) {
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool before_newline = text[i] == '\r' && text[i + 1] == '\n';
    if (!before_newline) text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  return with_context("cannot read " + quote(path.string()), [&] {
    std::string text = read_bytes(path);
    if (const char* encoding = utf16_encoding(text)) text = to_utf8(std::move(text), encoding);
    if (text.find('\0') != std::string::npos) refuse("it is not text: it holds a zero byte");
    while (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
    if (text.ends_with('\x1a')) text.pop_back();  // DOS's end-of-file mark
    normalise_line_ends(text);
    return text;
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

std::string_view trim(std::string_view text) {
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
