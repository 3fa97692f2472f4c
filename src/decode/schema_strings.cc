#include "decode/schema_strings.h"

#include <algorithm>

#include "base/error.h"
#include "decode/grammar_text.h"

namespace tokenmill::schema {
namespace {

using jinja::Dict;
using jinja::Value;

constexpr std::string_view kFormats[] = {
    "date",         "date-time",    "duration",
    "email",        "hostname",     "ipv4",
    "ipv6",         "json-pointer", "relative-json-pointer",
    "time",         "uri",          "uri-reference",
    "uri-template", "uuid",
};

// XGrammar leaves what JSON must escape out of a pattern's classes, but would write it unescaped
// where the pattern asks for nothing else.
void check_needs_no_escape(std::string_view pattern) {
  bool in_class = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const bool is_escaped = pattern[at] == '\\' && at + 1 < pattern.size();
    const char c = pattern[is_escaped ? ++at : at];
    if (!is_escaped) in_class = in_class ? c != ']' : c == '[';
    const bool needs_escape = c == '"' || static_cast<unsigned char>(c) < ' ' ||
                              (is_escaped && std::string_view("\\fnrtv").find(c) != SIZE_MAX);
    if (needs_escape && !in_class) {
      fail("a \"pattern\" with a quote, a backslash or a control character is not supported");
    }
  }
}

// A schema's pattern may match anywhere in the string, and XGrammar's is the whole of it.
std::string anchored(const std::string& pattern) {
  check_regex_depth(pattern);
  check_needs_no_escape(pattern);
  if (pattern.find('|') != std::string::npos) return pattern;
  return (pattern.starts_with('^') ? "" : ".*") + pattern + (pattern.ends_with('$') ? "" : ".*");
}

}  // namespace

Dict narrow_string(const Dict& schema) {
  const Value* format = schema.find("format");
  const Value* pattern = schema.find("pattern");
  const Value* least = schema.find("minLength");
  const Value* most = schema.find("maxLength");
  if (format && pattern) fail("\"pattern\" is not supported beside \"format\"");
  if ((format || pattern) && (least || most)) {
    fail("\"{}\" is not supported beside \"{}\"", least ? "minLength" : "maxLength",
         format ? "format" : "pattern");
  }
  Dict narrowed;
  narrowed.set("type", Value::string("string"));
  if (format) {
    if (std::ranges::count(kFormats, format->as_string()) == 0) {
      fail("the \"format\" \"{}\" is not supported", format->as_string());
    }
    narrowed.set("format", *format);
  } else if (pattern) {
    narrowed.set("pattern", Value::string(anchored(pattern->as_string())));
  } else if (least || most) {
    // XGrammar's own lengths would let control characters in unescaped.
    narrowed.set("pattern",
                 Value::string(formatted(".{{{},{}}}", least ? least->as_integer() : 0,
                                         most ? std::to_string(most->as_integer()) : "")));
  }
  return narrowed;
}

}  // namespace tokenmill::schema
