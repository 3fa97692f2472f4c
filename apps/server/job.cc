#include "server/job.h"

#include <utility>

namespace tokenmill::server {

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
