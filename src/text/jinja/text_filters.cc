// The filters of strings, numbers and single values.

#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/formatting.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace tokenmill::jinja {
namespace {

// An indent is given as text, or as a number of spaces.
std::string indent_text(const Value& indent) {
  return (indent.is(Type::kString) ? indent : calculate("*", Value::string(" "), indent))
      .as_string();
}

Value tojson(const Call& call) {
  JsonStyle style;
  style.ensure_ascii = call.flag(0);
  style.sort_keys = call.flag(3);
  if (call.has(1)) {
    style.indent = indent_text(call[1]);
    style.item_separator = ",";
  }
  if (call.has(2)) {
    const List separators = elements(call[2]);
    if (separators.size() != 2) fail("'tojson' needs 2 separators, and got {}", separators.size());
    style.item_separator = separators[0].as_string();
    style.key_separator = separators[1].as_string();
  }
  return Value::string(to_json(call.self, style));
}

Value indent(const Call& call) {
  const std::string prefix = indent_text(call.get(0, Value::integer(4)));
  // The added newline makes a final empty line count.
  const std::string text = call.self.as_string() + "\n";
  std::string_view rest = text;
  TextBuilder out;
  if (call.flag(1)) out << prefix;
  out << take_line(rest);
  while (!rest.empty()) {
    const std::string_view line = take_line(rest);
    out << "\n";
    if (!line.empty() || call.flag(2)) out << prefix;
    out << line;
  }
  return Value::string(out.take());
}

Value title(const Call& call) {
  return Value::string(title_cased(to_text(call.self), [](char32_t character) {
    return !is_space(character) && std::u32string_view(U"-({[<").find(character) == kNotFound;
  }));
}

Value replace(const Call& call) {
  return Value::string(
      replaced(to_text(call.self), to_text(call[0]), to_text(call[1]), call.integer(2, -1)));
}

Value escape(const Call& call) {
  return call.self.is_markup() ? call.self : Value::markup(escape_html(to_text(call.self)));
}

Value format(const Call& call) {
  const auto& [positional, named] = call.arguments;
  if (named.size() > 0 && !positional.empty()) fail("'format' takes named values or unnamed ones");
  const Value values = named.size() > 0 ? Value::dict(make_dict(call.arguments))
                                        : Value::list(positional, Type::kTuple);
  return Value::string(format_with_percent(to_text(call.self), values));
}

Value center(const Call& call) {
  const Value text = Value::string(to_text(call.self));
  return call_builtin(*find_method(text, "center"), text, {{call.get(0, Value::integer(80))}, {}});
}

Value shorten(const Call& call) {
  const int64_t most = call.integer(0, 255);
  const Value end = call.get(2, Value::string("..."));
  const auto end_size = static_cast<int64_t>(length(end));
  if (most < end_size) fail("'truncate' needs a length of at least {}", end_size);
  if (static_cast<int64_t>(length(call.self)) - most <= call.integer(3, 5)) return call.self;
  const Value start =
      get_slice(call.self, Value::none(), Value::integer(most - end_size), Value::none());
  const std::string& text = start.as_string();
  return Value::string(text.substr(0, call.flag(1) ? kNotFound : text.rfind(' ')) +
                       end.as_string());
}

Value wordcount(const Call& call) {
  const std::string text = to_text(call.self);
  int64_t words = 0;
  bool in_word = false;
  for (std::string_view rest = text; !rest.empty();) {
    const char32_t character = take_character(rest);
    const bool was_in_word = in_word;
    in_word = is_letter(character) || is_digit(character) || character == '_';
    words += in_word && !was_in_word;
  }
  return Value::integer(words);
}

Value or_default(const Call& call) {
  const bool missing = call.self.is(Type::kUndefined) || (call.flag(1) && !call.self.is_true());
  return missing ? call.get(0, Value::string("")) : call.self;
}

// The number that `value` is or spells.
std::optional<Value> find_number(const Value& value) {
  if (value.is(Type::kUndefined)) value.fail_expecting("a number");
  if (value.is_number()) return value;
  if (!value.is(Type::kString)) return std::nullopt;
  std::string_view text = strip(value.as_string());
  Budget::spend_steps(text.size());
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto parses_as = [&](auto& number) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc() && end == text.data() + text.size();
  };
  if (int64_t integer = 0; parses_as(integer)) return Value::integer(integer);
  if (double real = 0; parses_as(real)) return Value::real(real);
  return std::nullopt;
}

Value to_int(const Call& call) {
  const std::optional<Value> number = find_number(call.self);
  if (!number || !std::isfinite(number->as_real())) return call.get(0, Value::integer(0));
  return Value::integer(truncated(*number));
}

Value to_float(const Call& call) {
  const std::optional<Value> number = find_number(call.self);
  return number ? Value::real(number->as_real()) : call.get(0, Value::real(0));
}

Value absolute(const Call& call) {
  return calculate("*", call.self, Value::integer(std::signbit(call.self.as_real()) ? -1 : 1));
}

Value round_number(const Call& call) {
  const int64_t places = call.integer(0, 0);
  if (places < 0 || places > 20) fail("rounding to {} places is not supported", places);
  const double number = call.self.as_real();
  const std::string method = call.has(1) ? call[1].as_string() : "common";
  if (method == "common") {
    if (call.self.is_integral()) return Value::integer(call.self.as_integer());
    // Scaling would round twice. Printing rounds the exact value, as Python does.
    return Value::real(find_number(Value::string(formatted("{:.{}f}", number, places)))->as_real());
  }
  if (method != "ceil" && method != "floor") fail("'{}' is not a method of rounding", method);
  const double scale = std::pow(10.0, places);
  return Value::real((method == "ceil" ? std::ceil(number * scale) : std::floor(number * scale)) /
                     scale);
}

template <std::string (*Change)(std::string_view)>
Value change_text(const Call& call) {
  return Value::string(Change(to_text(call.self)));
}

Value trim(const Call& call) { return Value::string(strip(to_text(call.self), call.strip_set(0))); }

Value to_string(const Call& call) {
  return call.self.is(Type::kString) ? call.self : Value::string(to_text(call.self));
}

constexpr Builtin kFilters[] = {
    {"abs", "", absolute},
    {"capitalize", "", change_text<capitalized>},
    {"center", "width?", center},
    {"d", "default_value? boolean?", or_default},
    {"default", "default_value? boolean?", or_default},
    {"e", "", escape},
    {"escape", "", escape},
    {"float", "default?", to_float},
    {"format", "*", format},
    {"indent", "width? first? blank?", indent},
    {"int", "default?", to_int},
    {"lower", "", change_text<to_lower>},
    {"replace", "old new count?", replace},
    {"round", "precision? method?", round_number},
    {"safe", "", [](const Call& call) { return Value::markup(to_text(call.self)); }},
    {"string", "", to_string},
    {"title", "", title},
    {"tojson", "ensure_ascii? indent? separators? sort_keys?", tojson},
    {"trim", "chars?", trim},
    {"truncate", "length? killwords? end? leeway?", shorten},
    {"upper", "", change_text<to_upper>},
    {"wordcount", "", wordcount},
};

}  // namespace

const Builtin* find_text_filter(std::string_view name) { return find_builtin(kFilters, name); }

}  // namespace tokenmill::jinja
