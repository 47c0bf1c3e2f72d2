#include "harness/supervisor/sizes/files/literal_reader.h"

#include <algorithm>

#include "harness/model/text/json.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr size_t kDeepestLiteral = 256;

constexpr std::array<bool, 256> kInWord = [] {
  std::array<bool, 256> in_word{};
  for (size_t c = '!'; c < in_word.size(); ++c) in_word[c] = true;
  for (const char c : std::string_view("[]{}(),:=\"'#/`")) in_word[c] = false;
  return in_word;
}();

bool in_word(char c) { return kInWord[static_cast<unsigned char>(c)]; }

}  // namespace

template <class Test>
void LiteralReader::take_while(Token& token, const Test& holds) {
  // Members would be stored and loaded for each byte, since a char may alias them.
  const char* at = at_;
  const char* const end = end_;
  size_t size = token.size;
  for (; at != end && holds(*at); ++at) {
    if (size < Token::kKeptBytes) token.bytes[size++] = *at;
  }
  token.size = size;
  at_ = at;
}

bool LiteralReader::refill() {
  const std::string_view piece = stream_.peek(1);
  stream_.skip(piece.size());
  at_ = piece.data();
  end_ = at_ + piece.size();
  return !piece.empty();
}

char LiteralReader::skip_space() {
  for (;; ++at_) {
    char c = peek();
    if (c == '#' || c == '/' || c == '`') c = skip_comment();
    if (c == '\n') ++line_;
    if (c != ' ' && c != '\n' && c != '\t') return c;
  }
}

char LiteralReader::skip_comment() {
  if (*at_++ == '/' && peek() != '/') refuse_next("a second '/', for a comment");
  while (peek() != '\n' && peek() != '\0') ++at_;
  return peek();
}

void LiteralReader::refuse_next(const char* wanted) {
  if (peek() == '\0') refuse("the text ends where {} should be; it may be cut short", wanted);
  const std::string_view rest(at_, std::min<size_t>(end_ - at_, 30));
  refuse("expected {}, got {}", wanted, quote(rest.substr(0, rest.find('\n'))));
}

void LiteralReader::read_word(Token& word) {
  word.size = 0;
  do {
    take_while(word, [](char c) { return in_word(c); });
  } while (at_ == end_ && refill());
  if (word.size == Token::kKeptBytes) refuse("{} is too long for a number", quote(word.view()));
  if (word.bytes[0] == '.' && word.view() == "...") {
    refuse("'...' stands for values that were left out of the print; print its .tolist()");
  }
}

void LiteralReader::read_string(Token& text) {
  const char mark = *at_++;
  text.size = 0;
  while (true) {
    take_while(text, [mark](char c) { return c != mark && c != '\\' && c != '\n'; });
    const char c = peek();
    if (c == '\0' || c == '\n')
      refuse("the quote that starts {} is not closed", quote(text.view()));
    if (c == mark) break;
    if (c != '\\') continue;
    // The escape stays as it was written.
    for (int taken = 0; taken < 2 && peek() != '\0' && peek() != '\n'; ++taken, ++at_) {
      if (text.size < Token::kKeptBytes) text.bytes[text.size++] = *at_;
    }
  }
  ++at_;
}

void LiteralReader::read_key() {
  const char c = peek();
  if (c == '"' || c == '\'') {
    read_string(key_);
    if (key().find('\\') != std::string::npos) {
      const Json decoded =
          Json::parse('"' + std::string(key()) + '"', nullptr, /*allow_exceptions=*/false);
      if (decoded.is_string())
        key_.size = string_of(decoded).copy(key_.bytes.data(), Token::kKeptBytes);
    }
  } else {
    in_word(c) ? read_word(key_) : refuse_next("a key");
  }
  if (peek_past_space() != ':') refuse_next("':'");
  ++at_;
}

void LiteralReader::close_calls(int calls) {
  for (Token ignored; calls > 0; --calls) {
    // Named arguments, as in dtype=int32, say nothing of sizes. Any other might.
    if (peek_past_space() == ',') {
      ++at_;
      if (in_word(peek_past_space())) read_word(ignored);
      if (peek() != '=' && peek() != ')') refuse_next("a named argument");
    } else if (peek() != ')') {
      refuse_next("')'");
    }
    for (int64_t open = 1; open > 0; ++at_) {
      const char c = peek_past_space();
      if (c == '\0') refuse_next("')'");
      open += c == '(' ? 1 : c == ')' ? -1 : 0;
    }
  }
}

bool LiteralReader::at_end() {
  char c = peek_past_space();
  for (; c == ',' || c == ';'; c = peek_past_space()) ++at_;
  return c == '\0';
}

LiteralReader::Kind LiteralReader::begin_value() {
  for (int calls = 0;;) {
    if (frames_.size() + calls >= kDeepestLiteral)
      refuse("it nests more than {} deep", kDeepestLiteral);
    const char c = peek_past_space();
    if (c == '[' || c == '(' || c == '{') {
      ++at_;
      frames_.push_back({c == '[' ? ']' : c == '(' ? ')' : '}', calls});
      return c == '{' ? Kind::object : Kind::list;
    }
    const bool is_string = c == '"' || c == '\'';
    if (!is_string && !in_word(c)) refuse_next("a value");
    is_string ? read_string(text_) : read_word(text_);
    if (!is_string && text_.bytes[0] > '9') {
      const bool is_call = peek() == '(';
      if (is_call || (frames_.empty() && calls == 0 && peek_past_space() == '=')) {
        calls += is_call ? 1 : 0;
        ++at_;
        continue;
      }
    }
    if (calls > 0) close_calls(calls);
    return is_string ? Kind::string : Kind::word;
  }
}

bool LiteralReader::next() {
  Frame& frame = frames_.back();
  char c = peek_past_space();
  const bool comma = c == ',' && frame.values > 0;
  if (comma) {
    ++at_;
    c = peek_past_space();
  }
  if (c == frame.closer) {
    ++at_;
    const int calls = frame.calls;
    frames_.pop_back();
    if (calls > 0) close_calls(calls);
    return false;
  }
  // NumPy prints no commas at all. With only some, "1 024" would be two sizes.
  if (frame.values == 1) frame.has_commas = comma || frame.closer != ']' || c == '{';
  if (frame.values > 0 && comma != frame.has_commas) {
    if (comma) refuse("a list has commas between some of its values and not between others");
    refuse_next(frame.closer == '}' ? "',' or '}'" : "',' or the end of the list");
  }
  ++frame.values;
  if (frame.closer == '}') read_key();
  return true;
}

int64_t LiteralReader::skip_rest() {
  const size_t depth = frames_.size();
  int64_t values = 0;
  while (frames_.size() >= depth) {
    const bool is_own = frames_.size() == depth;
    if (!next()) continue;
    values += is_own ? 1 : 0;
    begin_value();
  }
  return values;
}

bool starts_literal(std::string_view head) {
  TextStream text(head);
  LiteralReader reader(text);
  try {
    if (reader.at_end()) return false;
    const LiteralReader::Kind kind = reader.begin_value();
    if (kind != LiteralReader::Kind::list) return kind == LiteralReader::Kind::object;
    // "[Export]" is a title, and "(ms),name" a header.
    if (!reader.next() || reader.begin_value() != LiteralReader::Kind::word) return true;
    return reader.text()[0] <= '9' || reader.skip_rest() > 0;
  } catch (const InputError&) {
    const size_t first = head.find_first_not_of(" \t\n");
    return head[first] == '[' || head[first] == '{' ||
           head.substr(0, 40).find("([") != std::string_view::npos;
  }
}

}  // namespace jagbench
