#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "text/jinja/strings.h"

namespace tokenmill::jinja {
namespace {

// Longer symbols come before those that they start with.
constexpr std::string_view kSymbols[] = {"//", "**", "==", "!=", ">=", "<=", "+", "-", "/",
                                         "*",  "%",  "~",  "[",  "]",  "(",  ")", "{", "}",
                                         ">",  "<",  "=",  ".",  ":",  "|",  ","};

bool starts_with_digit(std::string_view text) {
  return !text.empty() && text[0] >= '0' && text[0] <= '9';
}

bool starts_with_name_character(std::string_view text) {
  if (text.empty()) return false;
  const char32_t character = take_character(text);
  return character == '_' || is_letter(character) || is_digit(character);
}

class Lexer {
 public:
  Lexer(std::string_view source, size_t& offset) : source_(source), offset_(offset) {}

  std::vector<Token> run() {
    offset_ = find_invalid_utf8(source_);
    if (offset_ != kNotFound) fail("the text is not valid UTF-8");
    offset_ = 0;
    while (!rest().empty()) {
      read_text(find_tag());
      if (rest().starts_with("{#")) {
        skip_comment();
      } else if (starts_block(offset_, "raw")) {
        read_raw();
      } else if (!rest().empty()) {
        read_tag();
      }
    }
    add(Token::kEnd, offset_);
    return std::move(tokens_);
  }

 private:
  std::string_view rest() const { return source_.substr(offset_); }

  bool skip(std::string_view text) {
    const bool found = rest().starts_with(text);
    if (found) offset_ += text.size();
    return found;
  }

  void skip_space() { offset_ = source_.size() - strip_left(rest()).size(); }

  void add(Token::Kind kind, size_t start, Value value = {}) {
    tokens_.push_back({kind, start, source_.substr(start, offset_ - start), std::move(value)});
  }

  size_t find_tag() const {
    for (size_t at = source_.find('{', offset_); at != kNotFound; at = source_.find('{', at + 1)) {
      if (source_.substr(at + 1, 1).find_first_of("{%#") == 0) return at;
    }
    return source_.size();
  }

  // Reads up to the tag at `end`, less the whitespace that the tag removes.
  void read_text(size_t end) {
    std::string_view text = source_.substr(offset_, end - offset_);
    const std::string_view tag = source_.substr(end, 3);
    const char sign = tag.size() == 3 ? tag[2] : ' ';
    if (sign == '-') {
      text = strip_right(text);
    } else if (!tag.empty() && sign != '+' && !tag.starts_with("{{")) {
      const size_t line = text.rfind('\n') + 1;
      const bool starts_line = line > 0 || offset_ == 0 || source_[offset_ - 1] == '\n';
      if (starts_line && strip_left(text.substr(line)).empty()) text = text.substr(0, line);
    }
    if (!text.empty()) tokens_.push_back({Token::kText, offset_, text, Value::string(text)});
    offset_ = end;
  }

  void skip_opening() {
    offset_ += 2;
    if (!skip("-")) skip("+");
  }

  // Skips the mark that ends a tag, if it comes next, with the whitespace that it removes.
  bool skip_closing(std::string_view mark) {
    const bool is_block = mark != "}}";
    if (skip(mark)) {
      if (is_block) skip("\n");
      return true;
    }
    const char sign = rest().empty() ? ' ' : rest()[0];
    if (sign != '-' && (sign != '+' || !is_block)) return false;
    if (!rest().substr(1).starts_with(mark)) return false;
    offset_ += 1 + mark.size();
    if (sign == '-') skip_space();
    return true;
  }

  void skip_comment() {
    if (source_.find("#}", offset_ + 2) == kNotFound) fail("the comment is never closed");
    skip_opening();
    while (!skip_closing("#}")) ++offset_;
  }

  // Whether the tag `{% name %}` lies at `start`.
  bool starts_block(size_t start, std::string_view name) const {
    Lexer ahead(source_, start);
    if (!ahead.rest().starts_with("{%")) return false;
    ahead.skip_opening();
    ahead.skip_space();
    if (!ahead.skip(name)) return false;
    ahead.skip_space();
    return ahead.skip_closing("%}");
  }

  void read_raw() {
    const size_t closing = source_.find("%}", offset_);
    size_t end = closing;
    do {
      end = source_.find("{%", end + 1);
      if (end == kNotFound) fail("'raw' is never closed");
    } while (!starts_block(end, "endraw"));
    // Alone among block tags, this one keeps the newline after it.
    offset_ = closing + 2;
    if (source_[closing - 1] == '-') skip_space();
    read_text(end);
    while (!skip_closing("%}")) ++offset_;
  }

  void read_tag() {
    const size_t start = offset_;
    const std::string_view opening = rest().substr(0, 2);
    const std::string_view closing = opening == "{{" ? "}}" : "%}";
    tokens_.push_back({Token::kSymbol, start, opening});
    skip_opening();
    // Inside a dict, "}}" does not end the tag.
    for (int open_braces = 0;;) {
      skip_space();
      const size_t at = offset_;
      if (open_braces <= 0 && skip_closing(closing)) {
        tokens_.push_back({Token::kSymbol, at, closing});
        return;
      }
      if (rest().empty()) {
        offset_ = start;
        fail("'{}' is never closed", opening);
      }
      read_token();
      open_braces += (tokens_.back().spelling == "{") - (tokens_.back().spelling == "}");
    }
  }

  void read_token() {
    const size_t start = offset_;
    if (starts_with_digit(rest())) return read_number();
    if (rest()[0] == '"' || rest()[0] == '\'') return read_string();
    while (starts_with_name_character(rest())) offset_ += first_character(rest()).size();
    if (offset_ > start) return add(Token::kName, start);
    for (const std::string_view symbol : kSymbols) {
      if (skip(symbol)) return add(Token::kSymbol, start);
    }
    fail("unexpected character '{}'", first_character(rest()));
  }

  // Skips `prefix` and the digits after it, if there are any.
  bool skip_digits(std::string_view prefix) {
    if (!rest().starts_with(prefix) || !starts_with_digit(rest().substr(prefix.size()))) {
      return false;
    }
    offset_ += prefix.size();
    while (starts_with_digit(rest()) ||
           (rest().starts_with('_') && starts_with_digit(rest().substr(1)))) {
      ++offset_;
    }
    return true;
  }

  void read_number() {
    const size_t start = offset_;
    skip_digits("");
    const size_t integer_end = offset_;
    // In `rows.0.1`, each number is an index.
    if (source_[start - 1] != '.') {
      skip_digits(".");
      for (const std::string_view exponent : {"e", "E", "e+", "E+", "e-", "E-"}) {
        if (skip_digits(exponent)) break;
      }
    }
    const std::string digits = replaced(source_.substr(start, offset_ - start), "_", "");
    const auto parse = [&](auto number) {
      if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc()) {
        offset_ = start;
        fail("the number {} does not fit in 64 bits", digits);
      }
      return number;
    };
    add(Token::kLiteral, start,
        offset_ == integer_end ? Value::integer(parse(int64_t{})) : Value::real(parse(0.0)));
  }

  void read_string() {
    const size_t start = offset_++;
    std::string text;
    while (!skip(source_.substr(start, 1))) {
      if (rest().empty()) {
        offset_ = start;
        fail("the string is never closed");
      }
      if (skip("\\")) {
        text += read_escape();
      } else {
        text += source_[offset_++];
      }
    }
    add(Token::kLiteral, start, Value::string(std::move(text)));
  }

  std::string read_escape() {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    if (rest().empty() || skip("\n")) return "";
    if (const size_t index = kLetters.find(rest()[0]); index != kNotFound) {
      ++offset_;
      return {kMeanings[index]};
    }
    if (skip("x")) return read_character_code(16, 2, 2);
    if (skip("u")) return read_character_code(16, 4, 4);
    if (skip("U")) return read_character_code(16, 8, 8);
    if (rest()[0] >= '0' && rest()[0] <= '7') return read_character_code(8, 1, 3);
    if (rest()[0] == 'N') fail("the escape \\N is not supported");
    return "\\";
  }

  std::string read_character_code(int base, size_t fewest_digits, size_t most_digits) {
    const std::string_view digits = rest().substr(0, most_digits);
    uint32_t code = 0;
    const size_t count =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr -
        digits.data();
    if (count < fewest_digits) fail("the escape needs {} digits", fewest_digits);
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
      fail("U+{:X} is not a character", code);
    }
    offset_ += count;
    return encode_character(code);
  }

  std::string_view source_;
  size_t& offset_;
  std::vector<Token> tokens_;
};

}  // namespace

std::string normalize_newlines(std::string_view source) {
  std::string text = replaced(replaced(source, "\r\n", "\n"), "\r", "\n");
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::vector<Token> tokenize(std::string_view source, size_t& offset) {
  return Lexer(source, offset).run();
}

}  // namespace tokenmill::jinja
