#include "base/os/processor.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <thread>

#include "base/arithmetic.h"
#include "base/format.h"

namespace tokenmill {
namespace {

namespace fs = std::filesystem;

// Empty if the file is missing, as it is where the kernel lacks the feature.
std::string first_line(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

size_t cores_in_affinity() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return std::thread::hardware_concurrency();
  }
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const std::string siblings =
        first_line(formatted("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  return cores.size();
}

// `limit` is "QUOTA PERIOD". No limit is spelled "max" or -1.
size_t cores_in_quota(const std::string& limit) {
  char* rest = nullptr;
  const int64_t quota = std::strtoll(limit.c_str(), &rest, 10);
  const int64_t period = std::strtoll(rest, nullptr, 10);
  return quota > 0 && period > 0 ? static_cast<size_t>(ceil_div(quota, period)) : SIZE_MAX;
}

size_t cores_in_cgroup() {
  const fs::path root = "/sys/fs/cgroup";
  size_t cores = cores_in_quota(first_line(root / "cpu/cpu.cfs_quota_us") + ' ' +
                                first_line(root / "cpu/cpu.cfs_period_us"));
  // In version 2, the quota of every ancestor applies.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (fs::path group = line.substr(3);; group = group.parent_path()) {
      cores = std::min(cores, cores_in_quota(first_line(root / group.relative_path() / "cpu.max")));
      if (!group.has_relative_path()) break;
    }
  }
  return cores;
}

}  // namespace

#if defined(__x86_64__)
bool has_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("f16c");
}

bool has_avx512_vnni() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512vnni");
}
#else
bool has_avx2() { return false; }
bool has_avx512_vnni() { return false; }
#endif

size_t usable_cores() {
  return std::max<size_t>(1, std::min(cores_in_affinity(), cores_in_cgroup()));
}

void after_fork_in_child(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

}  // namespace tokenmill
