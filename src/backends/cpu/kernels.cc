#include "backends/cpu/kernels.h"

#include <optional>
#include <string>

#include "base/error.h"
#include "base/os/environment.h"
#include "base/os/processor.h"

namespace tokenmill::cpu {

const Kernels& select_kernels() {
  const struct {
    const Kernels& kernels;
    bool runs_here;
  } best_first[] = {
#if defined(__x86_64__)
      {avx512::kKernels, has_avx512_vnni()},
      {avx_vnni::kKernels, has_avx_vnni()},
      {avx2::kKernels, has_avx2()},
#elif defined(__aarch64__)
      {neon::kKernels, has_neon_dot_products()},
#endif
      {portable::kKernels, true},
  };
  const std::optional<std::string> forced = environment_variable("TOKENMILL_ISA");
  std::string choices;
  for (const auto& [kernels, runs_here] : best_first) {
    if (!runs_here) continue;
    if (!forced || forced == kernels.name) return kernels;
    choices += choices.empty() ? "" : ", ";
    choices += kernels.name;
  }
  fail("TOKENMILL_ISA is \"{}\", and this processor runs only: {}", *forced, choices);
}

}  // namespace tokenmill::cpu
