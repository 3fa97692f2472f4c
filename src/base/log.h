#pragma once

#include <cstddef>
#include <string_view>

// The process-wide log. It is silent until "enabled" is set.
namespace tokenmill::log {

// GenAI's switches. Unknown names fail.
void set_bool(std::string_view name, bool value);
void set_string(std::string_view name, std::string_view value);

// Sends the log to `callback` instead of a file. Null means standard error.
using Callback = void (*)(const char* text, size_t length);
void set_callback(Callback callback);

void warning(std::string_view message);

}  // namespace tokenmill::log
