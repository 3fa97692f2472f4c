#pragma once

#include <cstddef>
#include <filesystem>

// The process's share of the machine.
namespace tokenmill {

// The physical cores that its affinity and its cgroup's quota allow.
size_t usable_cores();

// The most threads that it can run at once: its affinity's logical processors.
size_t usable_processors();

struct FreeMemory {
  size_t bytes;  // with the caches of files, which the system takes back at need
  size_t swap_bytes;
  bool bound_by_cgroup;  // and not by the machine
};

// What it could take now. `root` holds proc and sys.
FreeMemory free_memory(const std::filesystem::path& root = "/");

// Without swap, which is too slow for caches.
size_t available_memory();

}  // namespace tokenmill
