#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace tokenmill::jinja {

// What Python's json.loads gives: keys stay in order. `source` names the text in errors.
Value read_json(std::string_view text, std::string_view source);
// The same, where it has to be a list or a dict.
Value read_json_as(Type type, std::string_view text, std::string_view source);

// Undefined unless `object` is a dict in which `key` is not null.
Value field(const Value& object, std::string_view key);

}  // namespace tokenmill::jinja
