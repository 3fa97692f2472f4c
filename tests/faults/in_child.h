#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <functional>

namespace faults {

// Whether `work` gives true in a child, and does not hang.
inline bool in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit([&]() noexcept { return work(); }() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace faults
