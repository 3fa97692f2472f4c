#pragma once

#include <cstdlib>
#include <string>

#include "base/os/environment.h"

namespace tokenmill {

// Sets an environment variable while it lives. The library takes an empty one for unset.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value)
      : name_(name), before_(environment_variable(name).value_or("")) {
    setenv(name_, value.c_str(), 1);
  }
  ~ScopedVariable() { setenv(name_, before_.c_str(), 1); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
  std::string before_;
};

}  // namespace tokenmill
