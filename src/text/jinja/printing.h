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

}  // namespace tokenmill::jinja
