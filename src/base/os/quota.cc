#include "base/os/quota.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/arithmetic.h"
#include "base/format.h"

namespace tokenmill {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCgroupRoot = "/sys/fs/cgroup";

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

// The process's group in version 2, and its ancestors, whose limits apply too.
std::vector<fs::path> cgroups() {
  std::vector<fs::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (fs::path group = line.substr(3);; group = group.parent_path()) {
      folders.push_back(kCgroupRoot / group.relative_path());
      if (!group.has_relative_path()) break;
    }
  }
  return folders;
}

size_t cores_in_cgroup() {
  const fs::path root = kCgroupRoot;
  size_t cores = cores_in_quota(first_line(root / "cpu/cpu.cfs_quota_us") + ' ' +
                                first_line(root / "cpu/cpu.cfs_period_us"));
  for (const fs::path& group : cgroups()) {
    cores = std::min(cores, cores_in_quota(first_line(group / "cpu.max")));
  }
  return cores;
}

size_t bytes_in_limit(const fs::path& file) {
  const size_t bytes = std::strtoull(first_line(file).c_str(), nullptr, 10);
  return bytes > 0 ? bytes : SIZE_MAX;
}

}  // namespace

size_t usable_cores() {
  return std::max<size_t>(1, std::min(cores_in_affinity(), cores_in_cgroup()));
}

size_t usable_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : SIZE_MAX;
}

size_t available_memory() {
  size_t bytes = bytes_in_limit(fs::path(kCgroupRoot) / "memory/memory.limit_in_bytes");
  for (const fs::path& group : cgroups())
    bytes = std::min(bytes, bytes_in_limit(group / "memory.max"));
  std::ifstream figures("/proc/meminfo");
  constexpr std::string_view kName = "MemAvailable:";
  for (std::string line; std::getline(figures, line);) {
    if (!line.starts_with(kName)) continue;
    bytes = std::min<size_t>(bytes, 1024 * std::strtoull(&line[kName.size()], nullptr, 10));
  }
  return bytes;
}

}  // namespace tokenmill
