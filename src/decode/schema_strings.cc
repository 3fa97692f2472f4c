#include "decode/schema_strings.h"

#include <algorithm>

#include "base/error.h"
#include "decode/grammar_text.h"
#include "decode/json_pattern.h"

namespace tokenmill::schema {
namespace {

using jinja::Dict;
using jinja::Value;

constexpr std::string_view kFormatsOfXGrammar[] = {
    "duration", "email",         "hostname",     "ipv6", "json-pointer", "relative-json-pointer",
    "uri",      "uri-reference", "uri-template", "uuid",
};

// XGrammar's own would allow the 31st of June, and a byte written as 022.
std::string pattern_of_format(const std::string& format) {
  std::string date =
      R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30))"
      R"(|(0[13578]|1[02])-31)|([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00))"
      R"(-02-29))";
  std::string time =
      R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
  const std::string byte = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  if (format == "date") return date;
  if (format == "time") return time;
  if (format == "date-time") return date + 'T' + time;
  if (format == "ipv4") return formatted("{0}(\\.{0}){{3}}", byte);
  fail("the \"format\" \"{}\" is not supported", format);
}

}  // namespace

const Value* upper_bound(const Value* least, const Value* most) {
  constexpr int kLongestUnrolled = 128;
  static const Value kBeyondAnyText = Value::integer(INT32_MAX);
  const bool is_long = least != nullptr && least->as_real() > kLongestUnrolled;
  return most == nullptr && is_long ? &kBeyondAnyText : most;
}

Dict narrow_string(const Dict& schema) {
  const Value* format = schema.find("format");
  const Value* pattern = schema.find("pattern");
  const Value* least = schema.find("minLength");
  const Value* most = upper_bound(least, schema.find("maxLength"));
  if (format && pattern) fail("\"pattern\" is not supported beside \"format\"");
  if ((format || pattern) && (least || most)) {
    fail("\"{}\" is not supported beside \"{}\"", least ? "minLength" : "maxLength",
         format ? "format" : "pattern");
  }
  Dict narrowed;
  narrowed.set("type", Value::string("string"));
  const auto set_pattern = [&](const std::string& text) {
    check_regex_limits(text);
    // For a pattern that is all ASCII, XGrammar builds an automaton, and gets (ab+)? wrong.
    narrowed.set("pattern", Value::string(formatted("(?:{})é{{0}}", pattern_for_json_text(text))));
  };
  if (format && std::ranges::count(kFormatsOfXGrammar, format->as_string()) > 0) {
    narrowed.set("format", *format);
  } else if (format) {
    set_pattern('^' + pattern_of_format(format->as_string()) + '$');
  } else if (pattern) {
    set_pattern(pattern->as_string());
  } else if (least || most) {
    // XGrammar's own lengths would let control characters in unescaped.
    set_pattern(formatted("^.{{{},{}}}$", least ? least->as_integer() : 0,
                          most ? std::to_string(most->as_integer()) : ""));
  }
  return narrowed;
}

}  // namespace tokenmill::schema
