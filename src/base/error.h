#pragma once

#include <stdexcept>

#include "base/format.h"

namespace tokenmill {

// A failure that the caller can act on. The message gives what was wrong, where, and the value.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A sound model that uses something which our own backends lack.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// Throws an Error with a std::format message.
template <class... Args>
[[noreturn]] void fail(std::format_string<const Args&...> format, const Args&... args) {
  throw Error(formatted(format, args...));
}

}  // namespace tokenmill
