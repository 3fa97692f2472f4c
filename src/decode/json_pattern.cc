#include "decode/json_pattern.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/error.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::schema {
namespace {

using Ranges = std::vector<std::pair<char32_t, char32_t>>;

constexpr char32_t kLastCharacter = 0x10FFFF;

Ranges complement(Ranges ranges) {
  std::ranges::sort(ranges);
  Ranges rest;
  char32_t next = 0;
  for (const auto& [first, last] : ranges) {
    if (first > next) rest.emplace_back(next, first - 1);
    next = std::max<char32_t>(next, last + 1);
  }
  if (next <= kLastCharacter) rest.emplace_back(next, kLastCharacter);
  return rest;
}

std::string one_of(const Ranges& ranges) {
  Ranges excluded = complement(ranges);
  excluded.insert(excluded.end(), {{0, 0x1F}, {'"', '"'}, {'\\', '\\'}, {0xD800, 0xDFFF}});
  std::string written;
  for (const auto& [first, last] : complement(excluded)) {
    written += formatted("\\u{{{:x}}}-\\u{{{:x}}}", uint32_t{first}, uint32_t{last});
  }
  if (!written.empty()) return '[' + written + ']';
  if (ranges.empty() || ranges[0].first > '\\') fail("a class in \"pattern\" has no character");
  const uint32_t escaped = ranges[0].first;
  const size_t short_form = std::string_view("\"\\\n\r\t").find(static_cast<char>(escaped));
  if (short_form == std::string_view::npos) return formatted("(?:\\\\u{:04x})", escaped);
  return formatted("(?:\\\\\\u{{{:x}}})", static_cast<int>("\"\\nrt"[short_form]));
}

// ECMAScript's dialect, as JSON Schema asks.
class PatternReader {
 public:
  explicit PatternReader(std::string_view pattern) : rest_(pattern) {}

  std::string read() {
    std::string whole;
    do {
      whole += whole.empty() ? "" : "|";
      whole += skip("^") ? "" : anything();
      whole += read_alternative();
      whole += skip("$") ? "" : anything();
    } while (skip("|"));
    if (!rest_.empty()) refuse("a \"$\" before its end");
    return whole;
  }

 private:
  [[noreturn]] static void refuse(std::string_view what) {
    fail("a \"pattern\" with {} is not supported", what);
  }

  static std::string anything() { return one_of({{0, kLastCharacter}}) + '*'; }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t take() {
    if (rest_.empty()) refuse("an unfinished class or escape");
    const auto [code, size] = utf8::at(rest_, 0);
    rest_.remove_prefix(size);
    return code;
  }

  // Groups and repetitions stay as they are, and XGrammar checks them.
  std::string read_alternative() {
    std::string written = "(?:";
    for (int depth = 0; !rest_.empty() && (depth > 0 || (rest_[0] != '|' && rest_[0] != '$'));) {
      const char c = rest_[0];
      if (c == '^' || c == '$') refuse("an anchor in its middle, or in a group");
      if (skip("(?:") || skip("(")) {
        if (rest_.starts_with('?')) refuse("a lookaround, a flag or a named group");
        written += "(?:";
        ++depth;
      } else if (std::string_view(")|*+?{").find(c) != std::string_view::npos) {
        const size_t size = c == '{' ? std::min(rest_.find('}'), rest_.size() - 1) + 1 : 1;
        if (c == ')' && --depth < 0) refuse("an unopened group");
        written += rest_.substr(0, size);
        rest_.remove_prefix(size);
      } else if (skip(".")) {
        written += one_of(complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}));
      } else {
        written += one_of(skip("[") ? read_class() : read_character());
      }
    }
    return written + ')';
  }

  Ranges read_class() {
    const bool is_negated = skip("^");
    Ranges ranges;
    while (!skip("]")) {
      Ranges next = read_character();
      if (next.size() == 1 && next[0].first == next[0].second && !rest_.starts_with("-]") &&
          skip("-")) {
        next[0].second = read_character()[0].first;
        if (next[0].second < next[0].first) refuse("a range that runs backwards");
      }
      ranges.insert(ranges.end(), next.begin(), next.end());
    }
    return is_negated ? complement(ranges) : ranges;
  }

  Ranges read_character() {
    const auto only = [](char32_t c) { return Ranges{{c, c}}; };
    if (!skip("\\")) return only(take());
    const char32_t c = take();
    const bool is_upper = c >= 'A' && c <= 'Z';
    const auto named = [is_upper](const Ranges& ranges) {
      return is_upper ? complement(ranges) : ranges;
    };
    if (c == 'd' || c == 'D') return named({{'0', '9'}});
    if (c == 'w' || c == 'W') return named({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
    if (c == 's' || c == 'S') {
      return named({{'\t', '\r'},
                    {' ', ' '},
                    {0xA0, 0xA0},
                    {0x1680, 0x1680},
                    {0x2000, 0x200A},
                    {0x2028, 0x2029},
                    {0x202F, 0x202F},
                    {0x205F, 0x205F},
                    {0x3000, 0x3000}});
    }
    if (c == 'x' || c == 'u') return only(take_hex(c == 'x' ? 2 : 4));
    if (const size_t index = std::u32string_view(U"tnvfr").find(c); index != SIZE_MAX) {
      return only('\t' + index);
    }
    if (is_upper || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      refuse(formatted("\\{}", static_cast<char>(c)));
    }
    return only(c);
  }

  char32_t take_hex(size_t digits) {
    uint32_t value = 0;
    const std::string hex(rest_.substr(0, digits));
    const char* end = std::from_chars(hex.data(), hex.data() + hex.size(), value, 16).ptr;
    if (static_cast<size_t>(end - hex.data()) != digits) {
      refuse("a malformed hexadecimal escape");
    }
    rest_.remove_prefix(digits);
    return value;
  }

  std::string_view rest_;
};

}  // namespace

std::string pattern_for_json_text(std::string_view pattern) {
  return PatternReader(pattern).read();
}

}  // namespace tokenmill::schema
