#include "server/queue.h"

#include "server/api_error.h"

namespace tokenmill::server {

Queue::Load Queue::load() const {
  const std::lock_guard lock(mutex_);
  return {running_, line_.size()};
}

void Queue::check_room() const {
  check_open();
  const std::lock_guard lock(mutex_);
  refuse_unless_room(1);
}

void Queue::refuse_unless_room(size_t count) const {
  if (is_free(count) || line_.size() < max_waiting_) return;
  throw ApiError(
      429, formatted("the server is busy, and its queue of {} requests is full", max_waiting_),
      "queue_full");
}

void Queue::take(size_t count, const IsAbandoned& is_abandoned) {
  check_open();
  std::unique_lock lock(mutex_);
  refuse_unless_room(count);
  const auto own = line_.emplace(line_.end());
  const auto is_next = [&] { return own == line_.begin() && running_ + count <= places_; };
  bool has_left = false;
  while (!has_left && !own->wait_for(lock, kClientCheck, is_next)) has_left = is_abandoned();
  line_.erase(own);
  if (!line_.empty()) line_.front().notify_one();
  if (has_left) throw abandoned();
  running_ += count;
}

void Queue::give_back(size_t count) {
  const std::lock_guard lock(mutex_);
  running_ -= count;
  if (!line_.empty()) line_.front().notify_one();
}

void Queue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
}

void Queue::check_open() const {
  const std::lock_guard lock(mutex_);
  if (is_closed_) throw ApiError(503, "the server is shutting down", "shutting_down");
}

}  // namespace tokenmill::server
