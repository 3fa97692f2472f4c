#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "server/http.h"
#include "server/queue.h"

namespace tokenmill::server {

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
