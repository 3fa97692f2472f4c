#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace tokenmill::jinja {

// What Python's json.loads gives: keys stay in order. `source` names the text in errors.
Value read_json(std::string_view text, std::string_view source);

}  // namespace tokenmill::jinja
