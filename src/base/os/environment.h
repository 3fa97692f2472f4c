#pragma once

#include <optional>
#include <string>

namespace tokenmill {

// An empty variable counts as unset.
std::optional<std::string> environment_variable(const char* name);

// Leaves a variable that has a value as it is.
void set_environment_default(const char* name, const char* value);

}  // namespace tokenmill
