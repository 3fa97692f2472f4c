#include "server/job.h"

#include <chrono>
#include <utility>

namespace tokenmill::server {
namespace {

// How often a thread that waits looks whether its client is still there.
constexpr std::chrono::milliseconds kClientCheck{100};

}  // namespace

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

Job::Job(Queue& queue, size_t tasks, IsAbandoned is_abandoned)
    : queue_(queue), unused_places_(tasks), is_abandoned_(std::move(is_abandoned)) {
  queue.take(tasks, is_abandoned_);
}

Job::~Job() {
  stop_.request_stop();
  for (std::thread& thread : threads_) thread.join();
  queue_.give_back(unused_places_);
}

void Job::start(Task task) {
  threads_.emplace_back([this, task = std::move(task)] {
    std::exception_ptr failure;
    try {
      task(stop_.get_token());
    } catch (...) {
      failure = std::current_exception();
    }
    queue_.give_back(1);
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = failure;
    ++ended_;
    changed_.notify_one();
  });
  --unused_places_;
}

void Job::write(std::string_view text) {
  {
    const std::lock_guard lock(mutex_);
    unsent_ += text;
  }
  changed_.notify_one();
}

void Job::finish(const Send& send) {
  const auto is_over = [this] { return failure_ || ended_ == threads_.size(); };
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kClientCheck, [&] { return is_over() || !unsent_.empty(); });
    const std::string text = std::exchange(unsent_, {});
    const bool was_over = is_over();
    const std::exception_ptr failure = failure_;
    lock.unlock();
    if (!text.empty() && !send(text)) throw abandoned();
    if (failure) std::rethrow_exception(failure);
    if (was_over) return;
    if (is_abandoned_()) throw abandoned();
  }
}

}  // namespace tokenmill::server
