#include "base/os/processor.h"

#include <sys/auxv.h>

namespace tokenmill {

#if defined(__x86_64__)
// The builtin reads CPUID, and also XCR0, which says whether the system saves the wide registers.
// This level adds FMA, F16C and BMI2 to AVX2, and the kernels use them all.
bool has_avx2() { return __builtin_cpu_supports("x86-64-v3"); }

bool has_avx_vnni() { return has_avx2() && __builtin_cpu_supports("avxvnni"); }

bool has_avx512_vnni() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512vnni");
}
#elif defined(__aarch64__)
bool has_neon_dot_products() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#endif

}  // namespace tokenmill
