#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>

#include "backends/cpu/kernel_sets.h"
#include "support/expect_error.h"
#include "support/scoped_variable.h"

namespace tokenmill::cpu {
namespace {

// Best first, by the system's own account of the processor.
std::vector<std::string> expected_sets() {
  std::vector<std::string> names;
#if defined(__x86_64__)
  std::ifstream cpuinfo("/proc/cpuinfo");
  const std::set<std::string> flags(std::istream_iterator<std::string>(cpuinfo), {});
  if (flags.contains("avx512_vnni")) names.emplace_back("avx512");
  if (flags.contains("avx_vnni")) names.emplace_back("avx_vnni");
  if (flags.contains("avx2")) names.emplace_back("avx2");
#elif defined(__aarch64__)
  uint64_t features = 0;
  asm("mrs %0, ID_AA64ISAR0_EL1" : "=r"(features));
  if ((features >> 44 & 0xF) != 0) names.emplace_back("neon");
#endif
  names.emplace_back("portable");
  return names;
}

TEST(SelectKernels, TakesTheBestThatTheProcessorHas) {
  const ScopedVariable unset("TOKENMILL_ISA", "");
  EXPECT_EQ(select_kernels().name, expected_sets().front());
}

TEST(SelectKernels, TakesANamedSetOnlyIfTheProcessorHasIt) {
  const std::vector<std::string> expected = expected_sets();
  for (const char* name : {"avx512", "avx_vnni", "avx2", "neon", "portable", "mmx"}) {
    const ScopedVariable forced("TOKENMILL_ISA", name);
    if (std::ranges::count(expected, name) > 0) {
      EXPECT_STREQ(select_kernels().name, name);
    } else {
      EXPECT_TRUE(fails_with("runs only: " + expected.front(), [] { select_kernels(); }));
    }
  }
}

}  // namespace
}  // namespace tokenmill::cpu
