#include "server/http.h"

// With httplib's backlog of 5, a burst of clients waits whole seconds to connect.
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 1000000
#include <httplib.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>

#include "base/error.h"

namespace tokenmill::server {
namespace {

using HandlerResponse = httplib::Server::HandlerResponse;

// Longer than clients keep an idle connection, so that none sends on one that is being closed.
constexpr time_t kIdleSeconds = 75;
constexpr time_t kStallSeconds = 30;
constexpr time_t kUploadSeconds = 300;
// A client that is cut off while it sends may never see the 413, so this much more is read.
constexpr size_t kDiscardedBytes = size_t{256} << 20;
constexpr size_t kMaxFormFields = 64;
// httplib matches a path with std::regex, which recurses for each character.
constexpr size_t kMaxRoutedPath = 256;

// In httplib's own pool a new connection can wait behind one that is idle.
class ThreadForEach : public httplib::TaskQueue {
 public:
  explicit ThreadForEach(size_t limit) : limit_(limit) {}

  bool enqueue(std::function<void()> task) override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [this] { return count_ < limit_; });
    try {
      std::thread([this, task = std::move(task)] {
        task();
        const std::lock_guard ending(mutex_);
        --count_;
        ended_.notify_all();
      }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    ++count_;
    return true;
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [this] { return count_ == 0; });
  }

 private:
  size_t limit_;
  size_t count_ = 0;
  std::mutex mutex_;
  std::condition_variable ended_;
};

HttpBody read_body(const httplib::Request& request, const httplib::ContentReader& reader,
                   size_t limit) {
  const auto too_large = [limit] {
    return ApiError(413, formatted("the request's body is beyond the limit of {} bytes", limit),
                    "request_too_large");
  };
  if (request.get_header_value_u64("Content-Length") > limit) throw too_large();
  if (const std::string coding = request.get_header_value("Content-Encoding", "identity");
      coding != "identity") {
    throw ApiError(415, formatted("the Content-Encoding \"{}\" is not supported", coding));
  }
  HttpBody body;
  size_t size = 0;
  const auto append = [&](const char* bytes, size_t count) {
    (body.form.empty() ? body.text : body.form.back().second).append(bytes, count);
    return (size += count) <= limit;
  };
  const auto begin_field = [&](const httplib::FormData& field) {
    body.form.emplace_back(field.name, "");
    return body.form.size() <= kMaxFormFields;
  };
  if (request.is_multipart_form_data() ? reader(begin_field, append) : reader(append)) return body;
  if (size > limit) throw too_large();
  if (body.form.size() > kMaxFormFields) {
    throw ApiError(400, formatted("the form has more than {} fields", kMaxFormFields));
  }
  throw ApiError(400, "the request's body is malformed or cut off, or came too slowly");
}

void fill(httplib::Response& out, HttpResponse response) {
  out.status = response.status;
  for (const auto& [name, value] : response.headers) out.set_header(name, value);
  if (response.stream) {
    out.set_chunked_content_provider(
        response.content_type,
        [stream = std::move(response.stream)](size_t /*offset*/, httplib::DataSink& sink) {
          // An empty write would end the response.
          stream([&](std::string_view text) {
            return text.empty() || sink.write(text.data(), text.size());
          });
          sink.done();
          return true;
        });
  } else if (!response.body.empty()) {
    out.set_content(std::move(response.body), response.content_type);
  }
}

}  // namespace

class HttpServer::Listener : private httplib::Server {
 public:
  Listener(const std::string& host, int port, HttpLimits limits) : limits_(limits) {
    new_task_queue = [limits] { return new ThreadForEach(limits.connections); };
    // The default, SO_REUSEPORT, would let two servers share a port without a word.
    set_socket_options(
        [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    set_tcp_nodelay(true);
    set_keep_alive_timeout(kIdleSeconds);
    set_read_timeout(kStallSeconds);
    set_write_timeout(kStallSeconds);
    set_payload_max_length(limits.body_bytes + kDiscardedBytes);
    errno = 0;
    port_ = port == 0 ? bind_to_any_port(host) : bind_to_port(host, port) ? port : -1;
    if (port_ >= 0) return;
    const bool is_known = errno == EADDRINUSE || errno == EACCES;
    fail("cannot listen on {}, port {}: {}", host, port,
         is_known ? std::generic_category().message(errno) : "it is no address of this machine");
  }

  int port() const { return port_; }

  void run(HttpHandler& handler) {
    set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
      if (request.method == "POST" && request.path.size() <= kMaxRoutedPath) {
        return HandlerResponse::Unhandled;
      }
      answer(handler, request, response, [] { return HttpBody(); });
      return HandlerResponse::Handled;
    });
    Post("[^]*", [&](const httplib::Request& request, httplib::Response& response,
                     const httplib::ContentReader& reader) {
      answer(handler, request, response,
             [&] { return read_body(request, reader, limits_.body_bytes); });
    });
    set_error_handler([&](const httplib::Request& /*request*/, httplib::Response& response) {
      if (response.body.empty()) {
        const std::string cause = httplib::status_message(response.status);
        fill(response, handler.reject({response.status, "the HTTP request failed: " + cause}));
      }
      return HandlerResponse::Handled;
    });
    if (!listen_after_bind()) fail("cannot accept connections any more");
  }

  void finish() {
    wait_until_ready();
    std::unique_lock lock(mutex_);
    answered_.wait(lock, [this] { return answering_.empty(); });
    is_finished_ = true;
    stop();
    for (const socket_t socket : sockets_) httplib::detail::shutdown_socket(socket);
  }

 private:
  void answer(HttpHandler& handler, const httplib::Request& request, httplib::Response& response,
              const std::function<HttpBody()>& read) {
    const auto read_and_commit = [&] {
      HttpBody body = read();
      const std::lock_guard lock(mutex_);
      answering_.insert(std::this_thread::get_id());
      return body;
    };
    fill(response,
         handler.respond(
             {.method = request.method,
              .path = request.path,
              .header = [&request](const char* name) { return request.get_header_value(name); },
              .read_body = read_and_commit,
              .is_abandoned = request.is_connection_closed}));
  }

  // httplib's own has no deadline for a request, and cannot close a connection from outside. A
  // client that sends a byte now and then could keep its thread, and so the process, for ever.
  bool process_and_close_socket(socket_t socket) override {
    std::unique_lock lock(mutex_);
    sockets_.insert(socket);
    for (bool is_open = true; is_open && !is_finished_;) {
      lock.unlock();
      is_open = process_next(socket);
      lock.lock();
      if (answering_.erase(std::this_thread::get_id()) > 0) answered_.notify_all();
    }
    sockets_.erase(socket);
    httplib::detail::shutdown_socket(socket);
    httplib::detail::close_socket(socket);
    return true;
  }

  bool process_next(socket_t socket) noexcept {
    try {
      if (!httplib::detail::keep_alive(svr_sock_, socket, kIdleSeconds)) return false;
      httplib::detail::SocketStream stream(socket, kStallSeconds, 0, kStallSeconds, 0,
                                           kUploadSeconds * 1000, std::chrono::steady_clock::now());
      bool is_closed = false;
      return process_request(stream, "", 0, "", 0, false, is_closed, nullptr) && !is_closed;
    } catch (const std::exception&) {  // no memory, which should cost one connection and no more
      return false;
    }
  }

  HttpLimits limits_;
  int port_ = 0;
  std::mutex mutex_;
  std::condition_variable answered_;
  std::set<socket_t> sockets_;
  std::set<std::thread::id> answering_;  // those that have read a body and owe its response
  bool is_finished_ = false;
};

HttpServer::HttpServer(const std::string& host, int port, HttpLimits limits)
    : listener_(std::make_unique<Listener>(host, port, limits)) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return listener_->port(); }

void HttpServer::run(HttpHandler& handler) { listener_->run(handler); }

void HttpServer::finish() { listener_->finish(); }

}  // namespace tokenmill::server
