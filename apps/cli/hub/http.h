#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace tokenmill::cli {

// A request that failed. `status` is the server's, or 0 if its answer did not arrive whole.
class HttpError : public Error {
 public:
  HttpError(const std::string& message, long status) : Error(message), status_(status) {}
  long status() const { return status_; }

 private:
  long status_;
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
