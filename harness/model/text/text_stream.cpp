#include "harness/model/text/text_stream.h"

#include <iconv.h>

#include <cerrno>

#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 16;
constexpr char kDosEndOfFile = '\x1a';

/// Null for UTF-8. Without a mark, UTF-16 shows in the zero byte of its first character.
const char* utf16_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xff\xfe") || (bytes[0] != 0 && bytes[1] == 0)) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff") || (bytes[0] == 0 && bytes[1] != 0)) return "UTF-16BE";
  return nullptr;
}

}  // namespace

void TextStream::detect_encoding(std::string_view bytes) {
  const char* encoding = utf16_encoding(bytes);
  if (encoding == nullptr) return;
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) refuse("this system cannot read {}", encoding);
  converter_ = std::shared_ptr<void>(converter, iconv_close);
}

std::string TextStream::to_utf8(std::string_view bytes, bool last) {
  undecoded_ += bytes;
  std::string text(undecoded_.size() * 2, '\0');
  char* in = undecoded_.data();
  char* out = text.data();
  size_t in_left = undecoded_.size();
  size_t out_left = text.size();
  iconv(converter_.get(), &in, &in_left, &out, &out_left);
  if (in_left > 0 && (last || errno != EINVAL))
    refuse("it is not text: byte {} is invalid", bytes_read_ - in_left + 1);
  undecoded_.erase(0, undecoded_.size() - in_left);
  text.resize(text.size() - out_left);
  return text;
}

void TextStream::normalise_line_ends(std::string& piece) {
  if (!after_return_ && piece.find('\r') == std::string::npos) return;
  size_t kept = 0;
  for (const char c : piece) {
    if (c != '\n' || !after_return_) piece[kept++] = c == '\r' ? '\n' : c;
    after_return_ = c == '\r';
  }
  piece.resize(kept);
}

void TextStream::read_more() {
  std::string piece(kPieceBytes, '\0');
  piece.resize(source_(piece.data(), piece.size()));
  const bool first = bytes_read_ == 0;
  const bool last = piece.size() < kPieceBytes;
  bytes_read_ += piece.size();
  if (first) detect_encoding(piece);
  if (converter_) piece = to_utf8(piece, last);
  if (piece.find('\0') != std::string::npos) refuse("it is not text: it holds a zero byte");
  while (first && piece.starts_with("\xef\xbb\xbf")) piece.erase(0, 3);

  // The mark is held back until more text shows that it was not the end.
  if (after_dos_end_) piece.insert(piece.begin(), kDosEndOfFile);
  after_dos_end_ = piece.ends_with(kDosEndOfFile);
  if (after_dos_end_) piece.pop_back();
  normalise_line_ends(piece);

  // Moving what is left only once it is the lesser part keeps a long look-ahead linear.
  size_t taken = buffer_.size() - rest_.size();
  if (taken > rest_.size()) buffer_.erase(0, std::exchange(taken, 0));
  buffer_ += piece;
  rest_ = std::string_view(buffer_).substr(taken);
  if (last) source_ = nullptr;
}

bool TextStream::next_line(std::string_view& line) {
  size_t end = rest_.find('\n');
  while (end == std::string_view::npos && source_) {
    const size_t searched = rest_.size();
    if (searched > kLongestLine)
      refuse("line {} is longer than {} MiB", line_number_ + 1, kLongestLine >> 20);
    read_more();
    end = rest_.find('\n', searched);
  }
  if (rest_.empty()) return false;
  line = rest_.substr(0, end);
  rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
  ++line_number_;
  return true;
}

}  // namespace jagbench
