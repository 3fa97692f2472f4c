#pragma once

#include <cstddef>

namespace tokenmill {

class ThreadPool;

// A turn on the process's one pool of threads, for the length of a step. The calling thread is
// worker 0. Between loops the others spin briefly, and when the turn ends they sleep.
class Team {
 public:
  static constexpr size_t kMaxSize = 256;

  explicit Team(size_t size);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  size_t size() const { return size_; }

  // Calls task(index, worker) for each index below `count`, and rethrows a task's exception. Each
  // worker starts on its own run of indices, so that it reads memory in order, and then helps the
  // others, so that a worker without a core holds nobody up.
  template <class Task>
  void for_each(size_t count, const Task& task) {
    if (count > 1 && size_ > 1) {
      run(count, &task, [](const void* erased, size_t index, size_t worker) {
        (*static_cast<const Task*>(erased))(index, worker);
      });
    } else {
      for (size_t index = 0; index < count; ++index) task(index, size_t{0});
    }
  }

  using Call = void (*)(const void* task, size_t index, size_t worker);

 private:
  void run(size_t count, const void* task, Call call);

  size_t size_;
  ThreadPool* pool_ = nullptr;  // a team of one takes no turn
};

}  // namespace tokenmill
