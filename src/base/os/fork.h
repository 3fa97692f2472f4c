#pragma once

#include <cstddef>

// The child of a fork has one thread, and whatever the others held or had half changed stays so. So
// a fork waits until no other thread is in a call, or is at a place where it holds nothing.
namespace tokenmill {

// Holds forks back while it lives, and first lets one that is waiting go ahead. They may nest.
class NoFork {
 public:
  NoFork() noexcept;
  ~NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
};

// Suspends this thread's NoForks, for work that is long or that runs the host's code. The thread
// must hold no lock that a child could want.
class MayFork {
 public:
  MayFork() noexcept;
  ~MayFork();
  MayFork(const MayFork&) = delete;
  MayFork& operator=(const MayFork&) = delete;

 private:
  size_t suspended_;
};

// A long call asks between its parts, and if so, lets go of what it holds and waits.
bool fork_is_waiting() noexcept;
void wait_for_fork() noexcept;

// In the child of a fork that gave up waiting, any lock may be held for good.
bool was_forked_midway() noexcept;
void check_not_forked_midway();

// Calls `handler` in the child of every later fork. Returns whether it will.
bool after_fork_in_child(void (*handler)()) noexcept;

}  // namespace tokenmill
