#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <functional>
#include <vector>

#include "backends/cuda/kernel_calls.h"

// A block's threads, as fibers of one host thread. Each runs as far ahead of the others as barriers
// allow, so a missing barrier shows.
namespace tokenmill::cuda::emulator {

struct Copy {
  void* to;
  const void* from;  // null for zeros
};

struct Thread {
  int index = 0;
  int exchanges = 0;
  // They are made as late as the kernel allows, so a missing wait shows too. The last is open.
  std::deque<std::vector<Copy>> copy_groups;
};

// What a warp's lanes show each other.
struct Exchange {
  float values[kWarp];
  const void* rows[kWarp];
  float a[16][16];
  float b_transposed[8][16];
};

struct Block {
  Launch launch;
  std::array<int, 3> index;
  std::byte* shared;
  Thread* running;
};

inline Block block;

// Fails if the threads wait for each other for ever.
void run_block(const std::function<void()>& kernel);

void wait_for_block();
void wait_for_warp();

// Write it, wait for the warp, and then read it.
Exchange& next_exchange();

}  // namespace tokenmill::cuda::emulator
