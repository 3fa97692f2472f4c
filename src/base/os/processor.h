#pragma once

namespace tokenmill {

// Whether both the processor and the operating system support these instructions.
bool has_avx2();
bool has_avx512_vnni();

// One turn of a spin loop.
inline void pause_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Calls `handler` in the child of every later fork.
void after_fork_in_child(void (*handler)());

}  // namespace tokenmill
