#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/api_error.h"

// All that the server needs of HTTP. Only http.cc sees the library behind it.
namespace tokenmill::server {

using NamedTexts = std::vector<std::pair<std::string, std::string>>;

struct HttpBody {
  std::string text;  // empty for a multipart form
  NamedTexts form;
};

// Its functions work until the response has been sent, and only on the connection's thread.
struct HttpRequest {
  std::string method;
  std::string path;
  std::function<std::string(const char* name)> header;  // empty if there is none
  std::function<HttpBody()> read_body;                  // once; throws an ApiError
  std::function<bool()> is_abandoned;
};

// False if the client has gone, or has stopped reading.
using Send = std::function<bool(std::string_view)>;

struct HttpResponse {
  int status = 200;
  std::string content_type = "application/json";
  std::string body = {};
  NamedTexts headers = {};
  std::function<void(const Send&)> stream = {};  // in place of a body
};

class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Runs on the connection's own thread, and may block.
  virtual HttpResponse respond(const HttpRequest& request) = 0;
  // To a request that is not sound HTTP.
  virtual HttpResponse reject(const ApiError& error) = 0;
};

struct HttpLimits {
  size_t connections;  // any more wait to be accepted
  size_t body_bytes;
};

class HttpServer {
 public:
  // Takes the port, or any free one for 0.
  HttpServer(const std::string& host, int port, HttpLimits limits);
  ~HttpServer();

  int port() const;

  // Answers until `finish`, and returns once every connection has closed.
  void run(HttpHandler& handler);
  // For another thread. Waits for the responses under way, then closes every connection.
  void finish();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace tokenmill::server
