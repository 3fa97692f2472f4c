#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "backends/cpu/kernels.h"
#include "base/os/processor.h"

namespace tokenmill::cpu {

namespace avx_vnni_emulated {
extern const Kernels kKernels;
}
namespace avx512_emulated {
extern const Kernels kKernels;
}

struct KernelSet {
  const char* label;
  const Kernels* kernels;
};

// Every set that this machine can run.
inline std::vector<KernelSet> kernel_sets() {
  std::vector<KernelSet> sets = {{"portable", &portable::kKernels}};
#if defined(__x86_64__)
  if (has_avx2()) sets.push_back({"avx2", &avx2::kKernels});
  if (has_avx_vnni()) sets.push_back({"avx_vnni", &avx_vnni::kKernels});
  if (has_avx2()) sets.push_back({"avx_vnni_emulated", &avx_vnni_emulated::kKernels});
  if (has_avx512_vnni()) sets.push_back({"avx512", &avx512::kKernels});
  if (has_avx2()) sets.push_back({"avx512_emulated", &avx512_emulated::kKernels});
#elif defined(__aarch64__)
  if (has_neon_dot_products()) sets.push_back({"neon", &neon::kKernels});
#endif
  return sets;
}

class EachKernelSet : public testing::TestWithParam<KernelSet> {
 protected:
  static const Kernels& kernels() { return *GetParam().kernels; }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
#define TEST_EACH_KERNEL_SET(Suite)                                      \
  class Suite : public EachKernelSet {};                                 \
  INSTANTIATE_TEST_SUITE_P(Isa, Suite, testing::ValuesIn(kernel_sets()), \
                           [](const auto& test) { return std::string(test.param.label); })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace tokenmill::cpu
