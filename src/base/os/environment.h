#pragma once

#include <optional>
#include <string>

namespace tokenmill {

// An empty variable counts as unset.
std::optional<std::string> environment_variable(const char* name);

}  // namespace tokenmill
