#include "base/team.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "support/expect_error.h"

namespace tokenmill {
namespace {

// Whether each index ran once, on a worker of the team that ran nothing else meanwhile.
bool shares_out(size_t size, size_t count) {
  Team team(size);
  std::vector<int> runs(count);
  std::vector<std::atomic<int>> busy(size);
  team.for_each(count, [&](size_t index, size_t worker) {
    runs[index] += ++busy.at(worker);
    --busy[worker];
  });
  return runs == std::vector<int>(count, 1);
}

TEST(Team, RunsEachTaskOnceWhileTeamsOfAnySizeTakeTurns) {
  std::vector<std::jthread> callers;
  for (const size_t size : {1, 2, 3, 7}) {
    callers.emplace_back([size] {
      for (size_t count = 0; count < 300; ++count) EXPECT_TRUE(shares_out(size, count));
    });
  }
}

TEST(Team, WorkersReallyRunAtOnce) {
  Team team(3);
  std::atomic<int> arrived = 0;
  team.for_each(3, [&](size_t, size_t) {
    for (++arrived; arrived < 3;) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 3);
}

TEST(Team, RethrowsAndStaysUsable) {
  EXPECT_TRUE(fails_with("task 17", [] {
    Team(2).for_each(20, [](size_t index, size_t) {
      if (index == 17) fail("task {}", index);
    });
  }));
  EXPECT_TRUE(shares_out(2, 20));
}

TEST(Team, WorksInAForkedChildWhileTheParentHasATurn) {
  const Team held(2);
  const pid_t child = fork();
  if (child == 0) _exit(shares_out(2, 100) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tokenmill
