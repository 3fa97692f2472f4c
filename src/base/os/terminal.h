#pragma once

#include <chrono>

// For programs. The library leaves its host's streams and signals alone.
namespace tokenmill {

bool input_is_terminal();
bool errors_go_to_terminal();

// Whether standard input has bytes, or has ended, within `timeout`. Blind to what stdio buffers.
bool wait_for_input(std::chrono::milliseconds timeout);

// While it lives, Ctrl-C calls `handler` instead of ending the process. The handler runs on any
// thread between any two instructions, so it may do little more than set an atomic.
class InterruptHandler {
 public:
  explicit InterruptHandler(void (*handler)(int));
  ~InterruptHandler();
  InterruptHandler(const InterruptHandler&) = delete;
  InterruptHandler& operator=(const InterruptHandler&) = delete;

 private:
  void (*previous_)(int);
};

}  // namespace tokenmill
