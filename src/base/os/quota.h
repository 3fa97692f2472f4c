#pragma once

#include <cstddef>

// The process's share of the machine.
namespace tokenmill {

// The physical cores that its affinity and its cgroup's quota allow.
size_t usable_cores();

// The most threads that it can run at once: its affinity's logical processors.
size_t usable_processors();

// The bytes that the system has to spare, or its cgroup's limit if that is less.
size_t available_memory();

}  // namespace tokenmill
