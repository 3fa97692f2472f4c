#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "server/http.h"

namespace tokenmill::server {

using IsAbandoned = std::function<bool()>;

// Bounds the replies that run at once, and lets requests wait their turn in order of arrival.
class Queue {
 public:
  struct Load {
    size_t running;  // places that are taken
    size_t waiting;  // requests
  };

  Queue(size_t places, size_t max_waiting) : places_(places), max_waiting_(max_waiting) {}

  size_t places() const { return places_; }
  Load load() const;

  // Throws the 429 or 503 that `take` would, which spares reading a body in vain.
  void check_room() const;
  // Waits until it has `count` places, of at most `places()`.
  void take(size_t count, const IsAbandoned& is_abandoned);
  void give_back(size_t count);

  // Later requests are refused, and those that wait still get their turn.
  void close();
  void check_open() const;

 private:
  bool is_free(size_t count) const { return line_.empty() && running_ + count <= places_; }
  void refuse_unless_room(size_t count) const;

  const size_t places_;
  const size_t max_waiting_;
  mutable std::mutex mutex_;
  std::list<std::condition_variable> line_;
  size_t running_ = 0;
  bool is_closed_ = false;
};

// A request's turn at the model. Its tasks run beside the connection's thread, which passes on what
// they write. So they never wait for a client, and one that leaves is noticed at any time.
class Job {
 public:
  using Task = std::function<void(const std::stop_token&)>;

  // Waits for a place for each of the tasks to come.
  Job(Queue& queue, size_t tasks, IsAbandoned is_abandoned);
  // Stops the tasks, and waits for them.
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // The task gives its place back as it ends.
  void start(Task task);
  // For the tasks.
  void write(std::string_view text);

  // Sends what the tasks write until all have ended. Throws the first failure, or `abandoned()`.
  void finish(const Send& send = {});

 private:
  Queue& queue_;
  size_t unused_places_;
  IsAbandoned is_abandoned_;
  std::stop_source stop_;
  std::vector<std::thread> threads_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string unsent_;
  size_t ended_ = 0;
  std::exception_ptr failure_;
};

}  // namespace tokenmill::server
