#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace jagbench {

/// A user's text as UTF-8 with "\n" line ends, a piece at a time, whether it was saved as UTF-8 or
/// UTF-16, with or without a byte-order mark, and with any line ending. A view that it returns
/// lasts until the next `peek` or `next_line`.
class TextStream {
 public:
  /// Fills the buffer, and falls short only at the end.
  using Source = std::function<size_t(char* buffer, size_t size)>;

  static constexpr size_t kLongestLine = size_t{64} << 20;

  explicit TextStream(Source source) : source_(std::move(source)) {}
  /// Over text that is already decoded, and that outlives the stream.
  explicit TextStream(std::string_view text) : rest_(text) {}
  TextStream(const TextStream&) = delete;
  TextStream& operator=(const TextStream&) = delete;

  /// What comes next: at least `least` bytes, unless the text ends first.
  std::string_view peek(size_t least) {
    while (rest_.size() < least && source_) read_more();
    return rest_;
  }
  void skip(size_t bytes) { rest_.remove_prefix(bytes); }

  /// Takes a line, without its end. False when there are no more.
  bool next_line(std::string_view& line);
  /// Of the last line that `next_line` gave, from 1.
  int64_t line_number() const { return line_number_; }

 private:
  void read_more();
  void detect_encoding(std::string_view bytes);
  std::string to_utf8(std::string_view bytes, bool last);
  void normalise_line_ends(std::string& piece);

  /// Empty once it has ended.
  Source source_;
  std::string buffer_;
  std::string_view rest_;
  int64_t line_number_ = 0;
  size_t bytes_read_ = 0;
  /// An iconv_t; null for UTF-8.
  std::shared_ptr<void> converter_;
  /// The start of a UTF-16 character that the last piece cut.
  std::string undecoded_;
  bool after_return_ = false;
  bool after_dos_end_ = false;
};

}  // namespace jagbench
