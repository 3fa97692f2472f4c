#pragma once

#include "backends/cpu/kernels/ymm.h"

namespace tokenmill::cpu::TOKENMILL_ISA {

inline constexpr const char* kName = "avx_vnni";
// 12 sums cover the dot product's latency of 5 cycles on two ports. With 2 vectors of weights and a
// broadcast, they take 15 of the 16 registers.
inline constexpr size_t kTileTokens = 6;
inline constexpr bool kNarrowSums = false;

TOKENMILL_INLINE Ints multiply_add(Ints a, Ints b, Ints c) {
  return Ints(_mm256_dpwssd_avx_epi32(__m256i(c), __m256i(a), __m256i(b)));
}

TOKENMILL_INLINE Ints dot_add(Ints sums, Ints codes, Ints inputs) {
  return Ints(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(codes), __m256i(inputs)));
}

TOKENMILL_INLINE Ints dot_total(Ints sums, int16_t factor) { return sums * factor; }

}  // namespace tokenmill::cpu::TOKENMILL_ISA
