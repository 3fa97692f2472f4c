#include "base/os/fork.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

#include "base/error.h"

namespace tokenmill {
namespace {

// Longer than a large model's step. It is there so that the parent goes on even if a call is
// waiting for the very thread that forks.
constexpr std::chrono::seconds kPatience{60};

// Two flags, over a count of the threads that hold forks back.
constexpr uint32_t kWaiting = 1U << 31;
constexpr uint32_t kForking = 1U << 30;
constexpr uint32_t kHolders = kForking - 1;

constinit std::atomic<uint32_t> state = 0;
constinit thread_local size_t depth = 0;
constinit std::atomic<bool> gave_up = false;
constinit std::atomic<bool> forked_midway = false;

// Polling leaves the child no record of waiters that it lacks, and forks are rare.
void nap() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

void add_once_clear_of(uint32_t flags, uint32_t added) {
  for (uint32_t seen = state.load(std::memory_order_relaxed);;) {
    if ((seen & flags) != 0) {
      nap();
      seen = state.load(std::memory_order_relaxed);
    } else if (state.compare_exchange_weak(seen, seen + added)) {
      return;
    }
  }
}

uint32_t own_hold() { return depth > 0 ? 1 : 0; }

void before_fork() {
  const MayFork other_forks;
  add_once_clear_of(kWaiting, kWaiting);
}

void wait_for_calls() {
  before_fork();
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (uint32_t alone = kWaiting | own_hold();; nap()) {
    uint32_t expected = alone;
    if (state.compare_exchange_strong(expected, alone | kForking)) return;
    if (std::chrono::steady_clock::now() > deadline) break;
  }
  gave_up = true;
}

void reopen_in_parent() {
  gave_up = false;
  state &= kHolders;
}

void reopen_in_child() {
  if (gave_up.exchange(false)) forked_midway = true;
  state = own_hold();
}

[[maybe_unused]] const int kRegistered =
    pthread_atfork(wait_for_calls, reopen_in_parent, reopen_in_child);

}  // namespace

NoFork::NoFork() noexcept {
  if (depth == 0) add_once_clear_of(kWaiting, 1);
  ++depth;
}

NoFork::~NoFork() {
  if (--depth == 0) --state;
}

MayFork::MayFork() noexcept : suspended_(std::exchange(depth, 0)) {
  if (suspended_ > 0) --state;
}

// It does not yield to a fork that is only waiting, which may be for a call that waits for this
// one.
MayFork::~MayFork() {
  if (suspended_ > 0) add_once_clear_of(kForking, 1);
  depth = suspended_;
}

bool fork_is_waiting() noexcept { return (state.load(std::memory_order_relaxed) & kWaiting) != 0; }

void wait_for_fork() noexcept {
  const MayFork paused;
  while (fork_is_waiting()) nap();
}

bool was_forked_midway() noexcept { return forked_midway.load(std::memory_order_relaxed); }

void check_not_forked_midway() {
  if (!was_forked_midway()) return;
  fail(
      "this process was forked in the middle of another thread's call, which had not paused after "
      "{} seconds, so the library cannot be used in it",
      kPatience.count());
}

bool after_fork_in_child(void (*handler)()) noexcept {
  return pthread_atfork(nullptr, nullptr, handler) == 0;
}

}  // namespace tokenmill
