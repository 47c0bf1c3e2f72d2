#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "harness/model/text/text_stream.h"

namespace jagbench {

/// Steps through JSON, or through what Python prints, in constant memory. Beyond JSON it takes
/// tuples, single quotes, NaN, comments, trailing commas, NumPy's lists without commas, and
/// wrappers such as `tensor([1], device='cpu')` and `lengths = [1]`, which it looks through.
/// No JSON library takes these, and nlohmann's is too slow for ten million records.
class LiteralReader {
 public:
  enum class Kind {
    /// A number, or any other bare word.
    word,
    string,
    list,
    object,
  };

  /// It reads ahead, so `text` is of no use to others afterwards.
  explicit LiteralReader(TextStream& text) : stream_(text) {}

  /// Outside any list or object: whether no value is left.
  bool at_end();
  /// Reads a word or a string, or enters a list or an object.
  Kind begin_value();
  /// Inside one: true if a value follows, which `begin_value` must take next; or else leaves it.
  bool next();
  /// Leaves the innermost list or object, and says how many values it had left.
  int64_t skip_rest();

  /// Of the last word or string. A long one is cut short.
  std::string_view text() const { return text_.view(); }
  /// Of the last member of an object.
  std::string_view key() const { return key_.view(); }
  const int64_t& line() const { return line_; }

 private:
  struct Token {
    /// No name or number is as long.
    static constexpr size_t kKeptBytes = 400;

    std::string_view view() const { return {bytes.data(), size}; }

    std::array<char, kKeptBytes> bytes{};
    size_t size = 0;
  };

  struct Frame {
    char closer;
    /// How many calls were opened just before it.
    int calls;
    int64_t values = 0;
    bool has_commas = false;
  };

  /// 0 at the end. Text holds no such byte.
  char peek() { return at_ != end_ || refill() ? *at_ : '\0'; }
  bool refill();
  char peek_past_space() {
    if (at_ != end_ && *at_ == ' ') ++at_;
    const bool is_plain = at_ != end_ && *at_ > ' ' && *at_ != '#' && *at_ != '/' && *at_ != '`';
    return is_plain ? *at_ : skip_space();
  }
  char skip_space();
  /// Or a Markdown fence. Returns what follows it.
  char skip_comment();
  template <class Test>
  void take_while(Token& token, const Test& holds);
  void read_word(Token& word);
  void read_string(Token& text);
  void read_key();
  void close_calls(int calls);
  [[noreturn]] void refuse_next(const char* wanted);

  TextStream& stream_;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  std::vector<Frame> frames_;
  Token text_;
  Token key_;
  int64_t line_ = 1;
};

/// Whether a text that starts with `head` is for a LiteralReader, and not a table.
bool starts_literal(std::string_view head);

}  // namespace jagbench
