#include "base/os/environment.h"

#include <cstdlib>

namespace tokenmill {

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

void set_environment_default(const char* name, const char* value) {
  if (!environment_variable(name)) setenv(name, value, 1);
}

}  // namespace tokenmill
