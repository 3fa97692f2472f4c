#pragma once

#include <string>
#include <string_view>

namespace tokenmill::schema {

// A schema's pattern may match anywhere in a string's value. This gives one for all that stands
// between the string's quotes. A character that JSON escapes comes only where nothing else can.
std::string pattern_for_json_text(std::string_view pattern);

}  // namespace tokenmill::schema
