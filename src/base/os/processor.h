#pragma once

namespace tokenmill {

// Whether both the processor and the operating system support these instructions.
#if defined(__x86_64__)
bool has_avx2();
bool has_avx_vnni();
bool has_avx512_vnni();
#elif defined(__aarch64__)
bool has_neon_dot_products();
#endif

// One turn of a spin loop.
inline void pause_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  // Most cores take no time over "yield". This waits about as long as a pause does on x86.
  asm volatile("isb");
#endif
}

}  // namespace tokenmill
