#include "base/team.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <stdexcept>
#include <thread>
#include <utility>

#include "base/os/fork.h"
#include "base/os/processor.h"

namespace tokenmill {
namespace {

constexpr size_t kCacheLine = 64;

// A pause is some 20 ns, so a waiter polls for about 20 us, which covers the gap between two loops
// of a step. Then it offers its core to others for about a millisecond, and then sleeps.
constexpr int kPauses = 1000;
constexpr int kYields = 2000;
// After a turn, for about as long as picking a token takes. Waking 15 sleepers one by one would
// cost each step as much.
constexpr int kYieldsAfterTurn = 200;

void wait_a_little(int attempt) {
  if (attempt < kPauses) {
    pause_processor();
  } else {
    std::this_thread::yield();
  }
}

// The indices of a share that nobody has taken. The team's size is in the same word, so that a
// worker which is late from a larger team cannot take one.
struct Unclaimed {
  static constexpr size_t kMaxEnd = (1 << 24) - 1;
  uint64_t next : 24;
  uint64_t end : 24;
  uint64_t team_size : 16;
};

constinit std::atomic<ThreadPool*> current_pool = nullptr;

// The child has none of its threads.
[[maybe_unused]] const bool kForgottenInChild = after_fork_in_child([] { current_pool = nullptr; });

}  // namespace

class ThreadPool {
 public:
  // Never destroyed: its threads sleep through the process's exit.
  static ThreadPool& instance() {
    ThreadPool* pool = current_pool;
    if (pool != nullptr) return *pool;
    auto fresh = std::make_unique<ThreadPool>();
    if (!current_pool.compare_exchange_strong(pool, fresh.get())) return *pool;
    return *fresh.release();
  }

  // Turns go in order of arrival, so that one model's long prefill cannot starve another.
  void begin_turn(size_t size) {
    const uint32_t ticket = next_ticket_++;
    for (uint32_t now = serving_; now != ticket; now = serving_) serving_.wait(now);
    try {
      for (; workers_ < size; ++workers_) std::thread(&ThreadPool::serve, this, workers_).detach();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The others take the shares of workers that could not start, and the next turn tries again.
    }
    team_size_ = size;
  }

  void end_turn() {
    team_size_ = 0;
    ++serving_;
    serving_.notify_all();
  }

  void run(size_t count, const void* task, Team::Call call) {
    if (count > Unclaimed::kMaxEnd) throw std::length_error("too many tasks for one loop");
    const size_t size = team_size_;
    task_ = task;
    call_ = call;
    unfinished_.store(count, std::memory_order_relaxed);
    for (size_t worker = 0; worker < size; ++worker) {
      shares_[worker].unclaimed.store({count * worker / size, count * (worker + 1) / size, size},
                                      std::memory_order_release);
    }
    ++loops_;  // one write, however many are watching
    for (size_t worker = 1; worker < size; ++worker) shares_[worker].wake();
    work(0);
    for (int attempt = 0; unfinished_ != 0; attempt += attempt < kPauses) wait_a_little(attempt);
    if (failed_) {
      failed_ = false;
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
  }

 private:
  struct Claim {
    size_t first = 0;
    size_t end = 0;
  };

  struct alignas(kCacheLine) Share {
    std::atomic<Unclaimed> unclaimed{};
    std::atomic<uint32_t> asleep = 0;  // a word, which the system can wait on directly

    void wake() {
      if (asleep != 0 && asleep.exchange(0) != 0) asleep.notify_one();
    }

    // A quarter of what is left: few claims, each of which stalls the core, and a fine finish.
    Claim claim(size_t worker) {
      Unclaimed seen = unclaimed.load(std::memory_order_relaxed);
      while (seen.next < seen.end && worker < seen.team_size) {
        Unclaimed rest = seen;
        rest.next += (seen.end - seen.next + 3) / 4;
        if (unclaimed.compare_exchange_weak(seen, rest)) return {seen.next, rest.next};
      }
      return {};
    }
  };

  [[noreturn]] void serve(size_t worker) {
    Share& own = shares_[worker];
    for (uint32_t seen = 0;; work(worker)) {
      for (int attempt = 0; loops_ == seen || is_left_out(worker); ++attempt) {
        const int yields = team_size_ == 0 ? kYieldsAfterTurn : kYields;
        if (attempt < kPauses + yields && !is_left_out(worker)) {
          wait_a_little(attempt);
          continue;
        }
        // A loop that starts after this line finds the flag, and one before it is found.
        own.asleep = 1;
        if (loops_ == seen || is_left_out(worker)) own.asleep.wait(1);
        own.asleep = 0;
        attempt = 0;
      }
      seen = loops_;
    }
  }

  bool is_left_out(size_t worker) const {
    const size_t size = team_size_;
    return size != 0 && worker >= size;
  }

  // The loop cannot end while a claim is unfinished, so task_ is read only after making one.
  void work(size_t worker) {
    const size_t size = team_size_;
    size_t finished = 0;
    for (size_t offset = 0; offset < size; ++offset) {
      Share& share = shares_[(worker + offset) % size];
      for (Claim claim = share.claim(worker); claim.first < claim.end;
           claim = share.claim(worker)) {
        try {
          for (size_t index = claim.first; index < claim.end; ++index) call_(task_, index, worker);
        } catch (...) {
          if (!failed_.exchange(true)) failure_ = std::current_exception();
        }
        finished += claim.end - claim.first;
      }
    }
    if (finished > 0) unfinished_ -= finished;
  }

  std::array<Share, Team::kMaxSize> shares_;
  alignas(kCacheLine) std::atomic<size_t> unfinished_ = 0;
  // All that a worker needs to start a loop, so that it comes in one miss.
  alignas(kCacheLine) std::atomic<uint32_t> loops_ = 0;
  std::atomic<size_t> team_size_ = 0;
  const void* task_ = nullptr;
  Team::Call call_ = nullptr;
  alignas(kCacheLine) std::atomic<uint32_t> next_ticket_ = 0;
  std::atomic<uint32_t> serving_ = 0;
  size_t workers_ = 1;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

Team::Team(size_t size) : size_(size) {
  if (size == 0 || size > kMaxSize) throw std::invalid_argument("no team has that size");
  if (size == 1) return;
  pool_ = &ThreadPool::instance();
  pool_->begin_turn(size);
}

Team::~Team() {
  if (pool_ != nullptr) pool_->end_turn();
}

void Team::run(size_t count, const void* task, Call call) { pool_->run(count, task, call); }

}  // namespace tokenmill
