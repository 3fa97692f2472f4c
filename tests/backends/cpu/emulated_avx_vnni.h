#pragma once

#include <immintrin.h>

// The two AVX-VNNI intrinsics that the kernels use, over AVX2.

// Unsigned bytes times signed, with each four added to a lane. Widened to 16 bits first, they
// cannot saturate.
inline __m256i emulated_dpbusd(__m256i sums, __m256i codes, __m256i inputs) {
  const __m256i even = _mm256_madd_epi16(_mm256_srli_epi16(_mm256_slli_epi16(codes, 8), 8),
                                         _mm256_srai_epi16(_mm256_slli_epi16(inputs, 8), 8));
  const __m256i odd = _mm256_madd_epi16(_mm256_srli_epi16(codes, 8), _mm256_srai_epi16(inputs, 8));
  return _mm256_add_epi32(sums, _mm256_add_epi32(even, odd));
}

// NOLINTBEGIN(bugprone-reserved-identifier): these stand in for the compiler's own.
#define _mm256_dpbusd_avx_epi32 emulated_dpbusd
#define _mm256_dpwssd_avx_epi32(sums, a, b) _mm256_add_epi32(sums, _mm256_madd_epi16(a, b))
// NOLINTEND(bugprone-reserved-identifier)
