#pragma once

#include <cstddef>
#include <cstdint>

// This program replaces malloc, mmap and pthread_create, for itself and all its libraries.
namespace faults {

enum class Lasting { kOnce, kFromThenOn };

// While it lives, all threads get `granted` more blocks, mappings or threads. Then one is refused.
class Shortage {
 public:
  Shortage(int64_t granted, Lasting lasting);
  ~Shortage();
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;

  // Negative once one has been refused.
  static int64_t still_granted();
};

// While it lives no thread starts, as at a container's limit on processes.
class NoNewThreads {
 public:
  NoNewThreads();
  ~NoNewThreads();
  NoNewThreads(const NoNewThreads&) = delete;
  NoNewThreads& operator=(const NoNewThreads&) = delete;

  static size_t refused();
};

int64_t live_blocks();
int64_t mapped_bytes();

}  // namespace faults
