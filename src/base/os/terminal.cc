#include "base/os/terminal.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>

namespace tokenmill {

bool input_is_terminal() { return isatty(STDIN_FILENO) != 0; }

bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

bool wait_for_input(std::chrono::milliseconds timeout) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
  return poll(&input, 1, timeout.count() > 0 ? static_cast<int>(timeout.count()) : 0) > 0;
}

// glibc's signal() keeps the handler installed, and restarts the reads and writes it interrupts.
InterruptHandler::InterruptHandler(void (*handler)(int))
    : previous_(std::signal(SIGINT, handler)) {}

InterruptHandler::~InterruptHandler() { std::signal(SIGINT, previous_); }

}  // namespace tokenmill
