#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace tokenmill::jinja {

// Python's `format % values` and `format.format(...)`.
std::string format_with_percent(std::string_view format, const Value& values);
std::string format_with_braces(std::string_view format, const Arguments& arguments);

// `text` filled up to `width` characters. It goes to the left for '<', the right for '>', the
// middle for '^', and for '=' to the right of all but its sign.
std::string padded(std::string_view text, int64_t width, char align, std::string_view fill);

}  // namespace tokenmill::jinja
