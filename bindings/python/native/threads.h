// How calls into the library share the process with Python's threads and signals.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

namespace tokenmill::python {

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { take_back(state_); }

 private:
  // Before 3.14, Python ends a daemon thread that asks for the GIL during exit by unwinding its
  // stack, which aborts the process at the first noexcept frame. It sleeps here instead.
  [[gnu::noinline]] static void take_back(PyThreadState* state) {
    struct Trap {
      bool armed = true;
      ~Trap() {
        while (armed) std::this_thread::sleep_for(std::chrono::hours(1));
      }
    } trap;
    PyEval_RestoreThread(state);
    trap.armed = false;
  }

  PyThreadState* state_ = PyEval_SaveThread();
};

// Any call that may log goes through here, however short: the log's lock may be with a thread whose
// callback waits for the GIL.
auto without_gil(const auto& call) {
  const ReleasedGil released;
  return call();
}

// Runs `call` on another thread, so that this one can run Python's signal handlers. If one raises,
// as that of Ctrl-C does, `cancel` hurries the call to its end and the exception goes on.
inline void run_interruptibly(const std::function<void()>& call,
                              const std::function<void()>& cancel) {
  constexpr std::chrono::milliseconds kCheckInterval(25);  // too short for a person to notice
  std::future<void> job = std::async(std::launch::async, call);
  while (without_gil([&] { return job.wait_for(kCheckInterval); }) != std::future_status::ready) {
    if (PyErr_CheckSignals() == 0) continue;
    without_gil([&] {
      cancel();
      job.wait();
    });
    throw nanobind::python_error();
  }
  job.get();
}

// A handle that serves one thread at a time, which the GIL no longer ensures once it is released.
template <class Handle>
struct Exclusive {
  auto locked(const auto& call) {
    const std::scoped_lock lock(mutex);
    return call(*handle);
  }

  auto run(const auto& call) {
    return without_gil([&] { return locked(call); });
  }

  // For a token loop's quick calls, which never log. Getting the GIL back from a busy thread would
  // cost each of them 5 ms.
  auto run_with_gil(const auto& call) {
    std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock) without_gil([&] { lock.lock(); });
    return call(*handle);
  }

  std::unique_ptr<Handle> handle;
  std::recursive_mutex mutex{};  // the log's callback may use the object that is logging
};

}  // namespace tokenmill::python
