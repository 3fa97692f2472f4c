#include "base/os/quota.h"

#include <gtest/gtest.h>

#include <tuple>

#include "support/temporary_folder.h"

namespace tokenmill {
namespace {

class FreeMemoryTest : public testing::Test {
 protected:
  FreeMemoryTest() {
    root.write("proc/meminfo", "MemTotal: 90 kB\nMemAvailable:   80 kB\nSwapFree: 2 kB\n");
  }

  void write(const std::string& file, std::string_view text) {
    root.write("sys/fs/cgroup/" + file, text);
  }

  std::tuple<int, int, bool> figures() const {
    const FreeMemory free = free_memory(root.path());
    return {free.bytes, free.swap_bytes, free.bound_by_cgroup};
  }

  TemporaryFolder root;
};

TEST_F(FreeMemoryTest, IsTheMachinesUnderAWideLimit) {
  root.write("proc/self/cgroup", "0::/\n");
  write("memory.max", "999999\n");
  EXPECT_EQ(figures(), std::tuple(80 * 1024, 2048, false));
}

TEST_F(FreeMemoryTest, IsWhatTheTightestAncestorLeavesWithItsFileCache) {
  root.write("proc/self/cgroup", "0::/pod/app\n");
  write("pod/app/memory.max", "max\n");
  write("pod/app/memory.swap.max", "0\n");
  write("pod/memory.max", "9000\n");
  write("pod/memory.current", "8000\n");
  write("pod/memory.stat",
        "anon 2000\nfile 6000\nshmem 1000\ninactive_file 4000\nactive_file 1000");
  EXPECT_EQ(figures(), std::tuple(9000 - 2000 - 1000, 0, true));
  write("pod/memory.max", "100\n");
  EXPECT_EQ(figures(), std::tuple(0, 0, true));
}

TEST_F(FreeMemoryTest, ReadsVersion1) {
  root.write("proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n0::/\n");
  write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("memory/job/memory.limit_in_bytes", "9000\n");
  write("memory/job/memory.usage_in_bytes", "8000\n");
  write("memory/job/memory.memsw.limit_in_bytes", "9500\n");
  write("memory/job/memory.memsw.usage_in_bytes", "8100\n");
  write("memory/job/memory.stat",
        "active_file 1\ntotal_inactive_file 4000\ntotal_active_file 1000");
  EXPECT_EQ(figures(), std::tuple(6000, 400, true));
}

}  // namespace
}  // namespace tokenmill
