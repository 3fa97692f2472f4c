#include "text/tokenizer/oniguruma.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

constexpr size_t kMaxPatternBytes = size_t{64} << 10;

// Escapes that mean something else to PCRE2. Its \s, for one, takes in U+180E.
constexpr std::pair<char, std::string_view> kRewrittenEscapes[] = {
    {'s', R"(\p{White_Space})"},
    {'S', R"(\P{White_Space})"},
    {'h', R"(\p{AHex})"},
    {'H', R"(\P{AHex})"},
    {'v', R"(\x0B)"},
};
constexpr std::string_view kSharedEscapes = "AzZGRdDafnrte";

constexpr std::string_view kWordCharacters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
// Oniguruma's \w has these too, but only outside brackets.
constexpr std::string_view kLatin1Numbers = "²³¹¼½¾";

// Names for \p{...} that PCRE2 lacks, in lower case, and their members. Most are POSIX's too.
constexpr std::pair<std::string_view, std::string_view> kNamedClasses[] = {
    {"alnum", R"(\p{Alphabetic}\p{Nd})"},
    {"alpha", R"(\p{Alphabetic})"},
    {"ascii", R"(\x00-\x7F)"},
    {"blank", R"(\p{Zs}\t)"},
    {"cntrl", R"(\p{Cc})"},
    {"digit", R"(\p{Nd})"},
    {"graph", R"([^\p{White_Space}\p{Cc}\p{Cn}])"},
    {"letter", R"(\p{L})"},
    {"lower", R"(\p{Lowercase})"},
    {"mark", R"(\p{M})"},
    {"number", R"(\p{N})"},
    {"print", R"([^\p{White_Space}\p{Cc}\p{Cn}]\p{Zs})"},
    {"punct", R"(\p{P})"},
    {"punctuation", R"(\p{P})"},
    {"separator", R"(\p{Z})"},
    {"space", R"(\p{White_Space})"},
    {"symbol", R"(\p{S})"},
    {"upper", R"(\p{Uppercase})"},
    {"word", kWordCharacters},
    {"xdigit", R"(\p{AHex})"},
};

constexpr std::string_view kSharedGroups[] = {
    "(?:", "(?i:", "(?-i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"};

bool is_among(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::optional<std::string_view> members_of(std::string_view name) {
  const auto lower = [](char c) { return c | ('a' - 'A'); };
  for (const auto& [known, members] : kNamedClasses) {
    if (std::ranges::equal(name, known, {}, lower)) return members;
  }
  return std::nullopt;
}

std::string bracketed(bool negated, std::string_view members, std::string_view more = "") {
  return formatted("[{}{}{}]", negated ? "^" : "", members, more);
}

class Translator {
 public:
  explicit Translator(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  std::string translate() && {
    if (rest_.starts_with("(?i)")) copy(4);
    while (!rest_.empty()) {
      if (rest_[0] == '{' && interval()) continue;
      if (!is_among(rest_[0], "?*+")) atom_start_ = result_.size();
      switch (rest_[0]) {
        case '\\':
          escape(/*in_class=*/false);
          break;
        case '[':
          character_class();
          break;
        case '(':
          open_group();
          break;
        case ')':
          close_group();
          break;
        default:
          copy_character();
      }
    }
    return std::move(result_);
  }

 private:
  [[noreturn]] void refuse(size_t size) const {
    while (size < rest_.size() && utf8::is_continuation(rest_[size])) ++size;
    fail("\"{}\" is not supported, at byte {} of the pattern \"{}\"", rest_.substr(0, size),
         pattern_.size() - rest_.size(), pattern_);
  }

  void replace(size_t size, std::string_view replacement) {
    result_ += replacement;
    rest_.remove_prefix(size);
  }
  void copy(size_t size) { replace(size, rest_.substr(0, size)); }
  void copy_character() { copy(utf8::at(rest_, 0).size); }

  void open_group() {
    group_starts_.push_back(result_.size());
    for (const std::string_view opening : kSharedGroups) {
      if (rest_.starts_with(opening)) return copy(opening.size());
    }
    if (rest_.starts_with("(?<")) return copy(3);  // A name follows.
    if (rest_.starts_with("(?") || rest_.starts_with("(*")) refuse(3);
    copy(1);
  }

  void close_group() {
    if (!group_starts_.empty()) {
      atom_start_ = group_starts_.back();
      group_starts_.pop_back();
    }
    copy(1);
  }

  // "x{1,3}+" repeats the interval, and "x{3}?" makes it optional. To PCRE2 they would be a
  // possessive and a lazy interval.
  bool interval() {
    const size_t close = rest_.find_first_not_of("0123456789,", 1);
    if (close == std::string_view::npos || rest_[close] != '}') return false;
    const auto commas = std::ranges::count(rest_.substr(0, close), ',');
    if (commas > 1 || close == static_cast<size_t>(commas) + 1) return false;
    copy(close + 1);
    if (rest_.starts_with('+') || (rest_.starts_with('?') && commas == 0)) {
      result_.insert(atom_start_, "(?:");
      result_ += ')';
    }
    return true;
  }

  void character_class() {
    int depth = 0;
    do {
      if (rest_.starts_with("--")) refuse(2);
      if (rest_.starts_with("[:") && depth > 0) {
        posix_class();
      } else if (rest_[0] == '[') {
        ++depth;
        copy(rest_.starts_with("[^") ? 2 : 1);
        if (rest_.starts_with(']')) replace(1, "\\]");
      } else if (rest_[0] == '\\') {
        escape(/*in_class=*/true);
      } else {
        if (rest_[0] == ']') --depth;
        // Doubled, these are PCRE2's set operators.
        if (is_among(rest_[0], "|~")) result_ += '\\';
        copy_character();
      }
    } while (depth > 0 && !rest_.empty());
  }

  void posix_class() {
    const bool negated = rest_.starts_with("[:^");
    const size_t name_start = negated ? 3 : 2;
    const size_t close = rest_.find(":]", name_start);
    const std::string_view name = rest_.substr(name_start, close - name_start);
    const auto members = members_of(name);
    if (!members || close == std::string_view::npos) refuse(2);
    // Unlike \p{Punct}, it has the symbols too.
    replace(close + 2, bracketed(negated, *members, name == "punct" ? R"(\p{S})" : ""));
  }

  void word_boundary(bool negated) {
    const std::string word = bracketed(false, kWordCharacters, kLatin1Numbers);
    replace(2, formatted("(?(?<={0})(?{1}{0})|(?{2}{0}))", word, negated ? '=' : '!',
                         negated ? '!' : '='));
  }

  void escape(bool in_class) {
    if (rest_.size() < 2) refuse(1);
    const char letter = rest_[1];
    for (const auto& [known, replacement] : kRewrittenEscapes) {
      if (letter == known) return replace(2, replacement);
    }
    if (letter == 'p' || letter == 'P') return property();
    if (letter == 'x' || letter == 'u') return code_point();
    if (letter == 'w' || letter == 'W') {
      return replace(2, bracketed(letter == 'W', kWordCharacters, in_class ? "" : kLatin1Numbers));
    }
    if (!in_class && is_among(letter, "bB")) return word_boundary(letter == 'B');
    if (!in_class && is_among(letter, "123456789k")) return copy(2);  // A back-reference.
    if (is_alphanumeric(letter) && !is_among(letter, kSharedEscapes)) refuse(2);
    copy(1);
    copy_character();
  }

  size_t braced_escape_size() const {
    const size_t close = rest_.find('}');
    if (close == std::string_view::npos || rest_[2] != '{') refuse(3);
    return close + 1;
  }

  void property() {
    const size_t size = braced_escape_size();
    const size_t name_start = rest_[3] == '^' ? 4 : 3;
    const std::string_view name = rest_.substr(name_start, size - 1 - name_start);
    if (const auto members = members_of(name)) {
      return replace(size, bracketed((rest_[1] == 'P') != (rest_[3] == '^'), *members));
    }
    copy(name_start);
    // Given no prefix, PCRE2 would add the punctuation that a script shares with others.
    if (is_script(name)) result_ += "sc:";
    copy(name.size() + 1);
  }

  void code_point() {
    if (rest_.starts_with("\\x{")) return copy(braced_escape_size());
    const size_t digits = rest_[1] == 'u' ? 4 : 2;
    const std::string_view hex = rest_.substr(2, digits);
    if (hex.size() < digits || !std::ranges::all_of(hex, is_alphanumeric)) refuse(2);
    // To Oniguruma, \x80 and above are bytes and not characters.
    if (digits == 2 && !is_among(hex[0], "01234567")) refuse(4);
    replace(2 + digits, formatted("\\x{{{}}}", hex));
  }

  std::string_view pattern_;
  std::string_view rest_;
  std::string result_;
  size_t atom_start_ = 0;  // In the result: what a quantifier would now repeat.
  std::vector<size_t> group_starts_;
};

}  // namespace

std::string oniguruma_to_pcre2(std::string_view pattern) {
  if (pattern.size() > kMaxPatternBytes) {
    fail("a pattern has {} bytes, and the limit is {}", pattern.size(), kMaxPatternBytes);
  }
  return Translator(pattern).translate();
}

std::string pattern_for_literal(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (is_among(c, R"(\^$.|?*+()[]{})")) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace tokenmill::tokenizer
