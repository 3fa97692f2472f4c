#include "base/os/quota.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/arithmetic.h"
#include "base/folder_path.h"
#include "base/format.h"

namespace tokenmill {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCgroups = "sys/fs/cgroup";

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

// The process's group and its ancestors, whose limits apply too. `controller` names a hierarchy of
// version 1, and is empty for version 2.
std::vector<fs::path> cgroups(const fs::path& root, std::string_view controller) {
  const fs::path hierarchy = without_final_slash(root / kCgroups / controller);
  const std::string mark = formatted(":{}:/", controller);
  std::vector<fs::path> folders = {hierarchy};
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const size_t start = line.find(mark);
    if (start == std::string::npos) continue;
    for (const fs::path& name : fs::path(line.substr(start + mark.size()))) {
      folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

size_t cores_in_cgroup() {
  const fs::path older = fs::path("/") / kCgroups / "cpu";
  size_t cores = cores_in_quota(first_line(older / "cpu.cfs_quota_us") + ' ' +
                                first_line(older / "cpu.cfs_period_us"));
  for (const fs::path& group : cgroups("/", "")) {
    cores = std::min(cores, cores_in_quota(first_line(group / "cpu.max")));
  }
  return cores;
}

// The number on the line that starts with `name`. No limit is spelled "max", which is no number.
std::optional<size_t> figure_in(const fs::path& file, std::string_view name = "") {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(name)) continue;
    char* end = nullptr;
    const size_t figure = std::strtoull(&line[name.size()], &end, 10);
    if (end != &line[name.size()]) return figure;
  }
  return std::nullopt;
}

size_t less(size_t bytes, size_t taken) { return bytes - std::min(bytes, taken); }

// What a group's limit leaves, where `reclaimable` of its usage does not count.
size_t room_under(const fs::path& limit, const fs::path& usage, size_t reclaimable) {
  const std::optional<size_t> bytes = figure_in(limit);
  return bytes ? less(*bytes, less(figure_in(usage).value_or(0), reclaimable)) : SIZE_MAX;
}

size_t sum_of_statistics(const fs::path& group, std::initializer_list<std::string_view> names) {
  size_t sum = 0;
  for (const auto name : names) sum += figure_in(group / "memory.stat", name).value_or(0);
  return sum;
}

}  // namespace

size_t usable_cores() {
  return std::max<size_t>(1, std::min(cores_in_affinity(), cores_in_cgroup()));
}

size_t usable_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : SIZE_MAX;
}

FreeMemory free_memory(const fs::path& root) {
  const fs::path machine = root / "proc/meminfo";
  FreeMemory free{1024 * figure_in(machine, "MemAvailable:").value_or(SIZE_MAX >> 11),
                  1024 * figure_in(machine, "SwapFree:").value_or(0), false};
  const auto bound = [&](size_t bytes) {
    free.bound_by_cgroup |= bytes < free.bytes;
    free.bytes = std::min(free.bytes, bytes);
  };
  for (const fs::path& group : cgroups(root, "")) {
    const size_t caches =
        sum_of_statistics(group, {"active_file ", "inactive_file ", "slab_reclaimable "});
    bound(room_under(group / "memory.max", group / "memory.current", caches));
    free.swap_bytes = std::min(
        free.swap_bytes, room_under(group / "memory.swap.max", group / "memory.swap.current", 0));
  }
  size_t with_swap = SIZE_MAX;  // version 1 limits the sum
  for (const fs::path& group : cgroups(root, "memory")) {
    const size_t caches = sum_of_statistics(group, {"total_active_file ", "total_inactive_file "});
    bound(room_under(group / "memory.limit_in_bytes", group / "memory.usage_in_bytes", caches));
    with_swap = std::min(with_swap, room_under(group / "memory.memsw.limit_in_bytes",
                                               group / "memory.memsw.usage_in_bytes", caches));
  }
  free.swap_bytes = std::min(free.swap_bytes, less(with_swap, free.bytes));
  return free;
}

size_t available_memory() { return free_memory().bytes; }

}  // namespace tokenmill
