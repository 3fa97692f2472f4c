#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace tokenmill::jinja {

// Python's str() and repr(). An undefined value's text is empty.
std::string to_text(const Value& value);
std::string to_repr(const Value& value);

// The options of Python's json.dumps.
struct JsonStyle {
  std::optional<std::string> indent;
  std::string item_separator = ", ";
  std::string key_separator = ": ";
  bool ensure_ascii = false;
  bool sort_keys = false;
};
std::string to_json(const Value& value, const JsonStyle& style);

// `format % values` and `format.format(...)`, for fields without a width or a precision.
std::string format_with_percent(std::string_view format, const List& values);
std::string format_with_braces(std::string_view format, const Arguments& arguments);

}  // namespace tokenmill::jinja
