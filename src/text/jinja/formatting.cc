#include "text/jinja/formatting.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace tokenmill::jinja {
namespace {

constexpr int kMaxDecimals = 100;

struct Spec {
  std::string_view fill = " ";
  char align = '\0';
  char sign = '\0';
  int width = 0;
  char grouping = '\0';
  std::optional<int> precision = {};
  char type = '\0';
};

// Removes the first character of `text` and returns it, if it is one of `choices`.
char take_one_of(std::string_view& text, std::string_view choices) {
  if (text.empty() || choices.find(text[0]) == kNotFound) return '\0';
  const char taken = text[0];
  text.remove_prefix(1);
  return taken;
}

int take_number(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  const std::optional<int> number = digits.empty() ? 0 : parse_index(digits);
  if (!number) fail("the number {} in a format is too large", digits);
  return *number;
}

// Without the sign.
std::string digits_of(const Value& number, const Spec& spec) {
  if (const size_t base = std::string_view("bodx").find(spec.type); base != kNotFound) {
    constexpr int kBases[] = {2, 8, 10, 16};
    char text[72];
    char* end = std::to_chars(text, std::end(text), number.as_integer(), kBases[base]).ptr;
    return {text + (text[0] == '-'), end};
  }
  const double size = std::abs(number.as_real());
  const int places = spec.precision.value_or(6);
  if (places > kMaxDecimals) fail("a format has more than the limit of {} decimals", kMaxDecimals);
  if (spec.type == 'e') return formatted("{:.{}e}", size, places);
  if (spec.type == 'f') return formatted("{:.{}f}", size, places);
  if (spec.type == 'g') return formatted("{:.{}g}", size, places);
  if (spec.type == '%') return formatted("{:.{}f}%", size * 100, places);
  if (spec.precision) fail("a precision without a type is not supported in a format");
  return std::string(strip_left(to_text(number), "-"));
}

std::string format_number(const Value& number, Spec spec) {
  const bool capitals = spec.type >= 'A' && spec.type <= 'Z';
  if (capitals) spec.type += 'a' - 'A';
  std::string text = digits_of(number, spec);
  if (spec.grouping != '\0') {
    for (size_t at = std::min(text.find_first_not_of("0123456789"), text.size()); at > 3;) {
      text.insert(at -= 3, 1, spec.grouping);
    }
  }
  if (std::signbit(number.as_real())) spec.sign = '-';
  if (spec.sign != '\0') text.insert(0, 1, spec.sign);
  return padded(capitals ? to_upper(text) : text, spec.width, spec.align != '\0' ? spec.align : '>',
                spec.fill);
}

std::string format_text(std::string text, const Spec& spec) {
  if (spec.precision) {
    text = to_text(get_slice(Value::string(std::move(text)), Value::none(),
                             Value::integer(*spec.precision), Value::none()));
  }
  return padded(text, spec.width, spec.align != '\0' ? spec.align : '<', spec.fill);
}

// Reads what follows a percent sign and any name.
std::string percent_field(std::string_view& format, const Value& value) {
  Spec spec = {.align = '>'};
  bool zeros = false;
  while (const char flag = take_one_of(format, "-+ 0")) {
    if (flag == '-') spec.align = '<';
    if (flag == '+' || (flag == ' ' && spec.sign == '\0')) spec.sign = flag;
    zeros = zeros || flag == '0';
  }
  spec.width = take_number(format);
  if (take_one_of(format, ".") != '\0') spec.precision = take_number(format);
  spec.type = take_one_of(format, spec.precision ? "srefgEFG" : "srefgEFGdioxX");
  if (spec.type == '\0') fail("the format %{} is not supported", first_character(format));
  if (spec.type == 's') return format_text(to_text(value), spec);
  if (spec.type == 'r') return format_text(to_repr(value), spec);
  if (zeros && spec.align == '>') {
    spec.fill = "0";
    spec.align = '=';
  }
  if (spec.type == 'i') spec.type = 'd';
  return format_number(spec.type == 'd' ? Value::integer(truncated(value)) : value, spec);
}

// `text` is what follows a field's colon.
std::string brace_field(std::string_view text, const Value& value) {
  if (text.empty()) return to_text(value);
  const std::string_view whole = text;
  Spec spec;
  std::string_view after_fill = text.substr(first_character(text).size());
  if (const char align = take_one_of(after_fill, "<>^=")) {
    spec = {.fill = first_character(text), .align = align};
    text = after_fill;
  } else {
    spec.align = take_one_of(text, "<>^=");
  }
  spec.sign = take_one_of(text, "+ ");
  if (text.starts_with('0') && spec.fill == " ") {
    spec.fill = "0";
    if (spec.align == '\0' && value.is_number()) spec.align = '=';
  }
  spec.width = take_number(text);
  if (spec.fill != "0") spec.grouping = take_one_of(text, ",_");
  if (take_one_of(text, ".") != '\0') spec.precision = take_number(text);
  const char* number_types = spec.grouping != '\0' ? "defgEFG%" : "defgEFG%boxX";
  spec.type = take_one_of(text, value.is_number() ? number_types : "s");
  if (!text.empty()) fail("the format :{} is not supported for {}", whole, value.description());
  return value.is_number() ? format_number(value, spec) : format_text(value.as_string(), spec);
}

const Value& field_value(std::string_view field, const Arguments& arguments, size_t& next) {
  if (const Value* named = arguments.named.find(field)) return *named;
  const size_t count = arguments.positional.size();
  const size_t index = field.empty() ? next++ : parse_index(field).value_or(count);
  if (index >= count) fail("the format field {{{}}} is not supported or has no value", field);
  return arguments.positional[index];
}

}  // namespace

std::string format_with_percent(std::string_view format, const Value& values) {
  const List listed = values.is(Type::kTuple) ? elements(values) : List{values};
  TextBuilder out;
  size_t next = 0;
  for (size_t at = format.find('%'); at != kNotFound; at = format.find('%')) {
    Budget::spend_steps(20);
    out << format.substr(0, at);
    format.remove_prefix(at + 1);
    if (take_one_of(format, "%") != '\0') {
      out << "%";
    } else if (take_one_of(format, "(") != '\0') {
      const std::string_view name = format.substr(0, format.find(')'));
      const Value* value = values.as_dict().find(name);
      if (value == nullptr || name == format) fail("the format field ({}) has no value", name);
      format.remove_prefix(name.size() + 1);
      out << percent_field(format, *value);
    } else {
      if (next == listed.size()) fail("the format needs more than {} values", next);
      out << percent_field(format, listed[next++]);
    }
  }
  if (next < listed.size() && !values.is(Type::kDict)) {
    fail("the format uses {} of its {} values", next, listed.size());
  }
  return (out << format).take();
}

std::string format_with_braces(std::string_view format, const Arguments& arguments) {
  TextBuilder out;
  size_t next = 0;
  while (!format.empty()) {
    const bool doubled = format.starts_with("{{") || format.starts_with("}}");
    if (doubled || (format[0] != '{' && format[0] != '}')) {
      out << format.substr(0, 1);
      format.remove_prefix(doubled ? 2 : 1);
      continue;
    }
    const size_t end = format.find('}');
    if (end == 0 || end == kNotFound) fail("the format has an unmatched '{}'", format[0]);
    Budget::spend_steps(20 + end);
    const std::string_view field = format.substr(1, end - 1);
    std::string_view name = field.substr(0, field.find(':'));
    const std::string_view spec = field.substr(std::min(name.size() + 1, field.size()));
    const bool as_repr = name.ends_with("!r");
    if (as_repr) name.remove_suffix(2);
    const Value& value = field_value(name, arguments, next);
    out << brace_field(spec, as_repr ? Value::string(to_repr(value)) : value);
    format.remove_prefix(end + 1);
  }
  return out.take();
}

std::string padded(std::string_view text, int64_t width, char align, std::string_view fill) {
  if (count_characters(fill) != 1) fail("padding needs one character, and got '{}'", fill);
  const auto size = static_cast<int64_t>(count_characters(text));
  const int64_t gap = std::max(width, size) - size;
  const int64_t before = align == '<' ? 0 : align == '^' ? gap / 2 : gap;
  const size_t sign = align == '=' && text.substr(0, 1).find_first_of("+- ") == 0 ? 1 : 0;
  const auto filling = [fill](int64_t count) {
    return calculate("*", Value::string(fill), Value::integer(count));
  };
  TextBuilder out;
  out << text.substr(0, sign) << filling(before).as_string() << text.substr(sign)
      << filling(gap - before).as_string();
  return out.take();
}

}  // namespace tokenmill::jinja
