#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>

namespace tokenmill::server {

using IsAbandoned = std::function<bool()>;

// How often a thread that waits looks whether its client is still there.
inline constexpr std::chrono::milliseconds kClientCheck{100};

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

}  // namespace tokenmill::server
