#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "base/format.h"

namespace tokenmill::server {

// A failure with the status and the fields that OpenAI's API gives one.
struct ApiError : std::runtime_error {
  ApiError(int http_status, const std::string& message, std::string error_code = {},
           std::string parameter = {})
      : std::runtime_error(message),
        status(http_status),
        code(std::move(error_code)),
        param(std::move(parameter)) {}

  int status;
  std::string code;
  std::string param;
};

// The client has gone. Nobody reads this status, which is nginx's, but the metrics count it.
inline ApiError abandoned() { return {499, "the client closed the connection"}; }

inline ApiError unknown_model(const std::string& name) {
  return {404, formatted("no model \"{}\" serves this route; see /v1/models", name),
          "model_not_found", "model"};
}

// Throws a 400 whose message goes on from the parameter's name.
template <class... Args>
[[noreturn]] void refuse(const std::string& parameter, std::format_string<const Args&...> format,
                         const Args&... args) {
  throw ApiError(400, formatted("\"{}\" {}", parameter, formatted(format, args...)),
                 "invalid_value", parameter);
}

}  // namespace tokenmill::server
