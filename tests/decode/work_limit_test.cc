#include "decode/work_limit.h"

#include <gtest/gtest.h>

#include <new>
#include <thread>

#include "base/error.h"
#include "support/expect_error.h"

namespace tokenmill {
namespace {

void allocate(size_t bytes, int times = 1) {
  for (int time = 0; time < times; ++time) operator delete(operator new(bytes));
}

TEST(WorkLimit, CountsAllocationsAndTheirBytes) {
  const auto run = [](size_t bytes, int times) {
    run_within({.steps = 10}, "it", [&] { allocate(bytes, times); });
  };
  EXPECT_NO_THROW(run(63, 10));
  EXPECT_TRUE(fails_with("it takes more than the limit of 10 steps", [&] { run(63, 11); }));
  EXPECT_NO_THROW(run(639, 1));
  EXPECT_TRUE(fails_with("10 steps", [&] { run(640, 1); }));
}

TEST(WorkLimit, StopsARecursion) {
  std::function<void()> descend = [&] {
    allocate(1);
    descend();
    allocate(1);
  };
  EXPECT_TRUE(fails_with("65536 bytes of stack",
                         [&] { run_within({.stack_bytes = 65536}, "it", descend); }));
}

TEST(WorkLimit, FailsEvenIfTheWorkHidesThatItWasStopped) {
  EXPECT_TRUE(fails_with("0 steps", [] {
    run_within({.steps = 0}, "it", [] {
      try {
        allocate(1);
      } catch (const std::bad_alloc&) {
        return;
      }
    });
  }));
}

TEST(WorkLimit, HoldsOnlyForItsOwnThreadAndTime) {
  run_within({.steps = 10}, "it", [] { std::jthread([] { allocate(1, 99); }).join(); });
  EXPECT_TRUE(fails_with("other", [] { run_within({.steps = 10}, "it", [] { fail("other"); }); }));
  EXPECT_NO_THROW(allocate(1, 99));
}

}  // namespace
}  // namespace tokenmill
