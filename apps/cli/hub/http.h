#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace tokenmill::cli {

// A request that failed.
class HttpError : public Error {
 public:
  // In place of a status.
  static constexpr long kBrokenOff = 0;
  static constexpr long kUnreachable = -1;

  HttpError(const std::string& message, long status, std::chrono::seconds wait = {})
      : Error(message), status_(status), wait_(wait) {}
  long status() const { return status_; }
  // How long the server asks us to stay away; 0 if it does not say.
  std::chrono::seconds wait() const { return wait_; }

 private:
  long status_;
  std::chrono::seconds wait_;
};

struct HttpRequest {
  std::string url;
  std::string token;        // not sent on when a redirect leads to another host, port or scheme
  uint64_t first_byte = 0;  // a server may ignore this
  // Takes the body piece by piece, each with its position in the whole resource.
  std::function<void(uint64_t position, std::string_view bytes)> receive;
};

// GET requests over a kept connection, by the environment's proxy and certificate variables.
class HttpClient {
 public:
  HttpClient();

  void get(const HttpRequest& request);
  // The URL that the latest answer's Link header gives for its next page.
  std::optional<std::string> next_page() const;

 private:
  std::unique_ptr<void, void (*)(void*)> curl_;
};

// "a b/c" as the end of a URL: "/a%20b/c".
std::string url_path(std::string_view path);

}  // namespace tokenmill::cli
