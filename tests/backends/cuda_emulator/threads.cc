#include "backends/cuda_emulator/threads.h"

#include <ucontext.h>

#include <memory>
#include <stdexcept>

namespace tokenmill::cuda::emulator {
namespace {

constexpr size_t kStackBytes = size_t{64} << 10;

// swapcontext makes a system call, and would take most of the time.
using Context = void* [5];

struct Fiber {
  Thread thread;
  Context context;
  std::unique_ptr<std::byte[]> stack;
};

struct Barrier {
  size_t members = 0;
  std::vector<Fiber*> waiting;
};

struct Warp {
  Barrier barrier;
  Exchange exchanges[2];  // a lane may write the next while others still read the last
};

struct Scheduler {
  std::deque<Fiber> fibers;
  std::vector<Fiber*> ready;
  Barrier whole_block;
  std::vector<Warp> warps;
  Context context;
  const std::function<void()>* kernel = nullptr;
};

Scheduler& scheduler() {
  static Scheduler instance;
  return instance;
}

[[noreturn, gnu::noinline]] void jump_to(Context& to) { __builtin_longjmp(to, 1); }

// Callers must not look inside and conclude that it leaves some registers alone.
[[gnu::noipa]] void switch_context(Context& from, Context& to) {
  if (__builtin_setjmp(from) == 0) jump_to(to);
}

Fiber& running() { return scheduler().fibers[block.running->index]; }
Warp& running_warp() { return scheduler().warps[block.running->index / kWarp]; }

void open_if_full(Barrier& barrier) {
  if (barrier.waiting.size() < barrier.members) return;
  std::vector<Fiber*>& ready = scheduler().ready;
  ready.insert(ready.end(), barrier.waiting.begin(), barrier.waiting.end());
  barrier.waiting.clear();
}

void wait_at(Barrier& barrier) {
  barrier.waiting.push_back(&running());
  open_if_full(barrier);
  switch_context(running().context, scheduler().context);
}

// A thread that has returned holds nobody up.
[[noreturn]] void serve() {
  Fiber& own = scheduler().fibers.back();
  while (true) {
    switch_context(own.context, scheduler().context);
    (*scheduler().kernel)();
    for (Barrier* barrier : {&running_warp().barrier, &scheduler().whole_block}) {
      --barrier->members;
      open_if_full(*barrier);
    }
  }
}

[[gnu::noipa]] void add_fiber() {
  Fiber& fiber = scheduler().fibers.emplace_back();
  fiber.thread.index = static_cast<int>(scheduler().fibers.size()) - 1;
  fiber.stack = std::make_unique_for_overwrite<std::byte[]>(kStackBytes);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {fiber.stack.get(), 0, kStackBytes};
  makecontext(&start, serve, 0);
  if (__builtin_setjmp(scheduler().context) == 0) setcontext(&start);
}

}  // namespace

void run_block(const std::function<void()>& kernel) {
  Scheduler& all = scheduler();
  const auto threads = static_cast<size_t>(block.launch.threads);
  while (all.fibers.size() < threads) add_fiber();
  all.kernel = &kernel;
  all.whole_block.members = threads;
  all.warps.resize(threads / kWarp);
  for (Warp& warp : all.warps) warp.barrier.members = kWarp;
  for (size_t index = 0; index < threads; ++index) {
    Fiber& fiber = all.fibers[index];
    fiber.thread.exchanges = 0;
    fiber.thread.copy_groups.assign(1, {});
    all.ready.push_back(&fiber);
  }
  while (!all.ready.empty()) {
    Fiber* next = all.ready.back();
    all.ready.pop_back();
    block.running = &next->thread;
    switch_context(all.context, next->context);
  }
  if (all.whole_block.members > 0) {
    all = {};
    throw std::runtime_error("a block's threads wait at different barriers");
  }
}

void wait_for_block() { wait_at(scheduler().whole_block); }
void wait_for_warp() { wait_at(running_warp().barrier); }

Exchange& next_exchange() { return running_warp().exchanges[block.running->exchanges++ % 2]; }

}  // namespace tokenmill::cuda::emulator
