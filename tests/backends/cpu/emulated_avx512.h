#pragma once

// The AVX-512 intrinsics that the kernels use, over AVX2. SIMDe has all but two.
#if defined(__clang__)
#include <immintrin.h>
// NOLINTNEXTLINE(bugprone-reserved-identifier): SIMDe's definition differs from clang's.
#define __mmask64 simde_mmask64
#endif
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/cvt.h>
#include <simde/x86/avx512/cvts.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#include <simde/x86/avx512/fmadd.h>

#include <cstring>

inline __m512i emulated_cvtepi8_epi32(__m128i bytes) {
  const __m256i halves[] = {_mm256_cvtepi8_epi32(bytes),
                            _mm256_cvtepi8_epi32(_mm_srli_si128(bytes, 8))};
  __m512i result;
  std::memcpy(&result, halves, sizeof result);
  return result;
}

template <int Rounding>
__m256i emulated_cvtps_ph(__m512 values) {
  __m256 halves[2];
  std::memcpy(halves, &values, sizeof values);
  return _mm256_set_m128i(_mm256_cvtps_ph(halves[1], Rounding),
                          _mm256_cvtps_ph(halves[0], Rounding));
}

// NOLINTBEGIN(bugprone-reserved-identifier): these stand in for the compiler's own.
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(values, rounding) emulated_cvtps_ph<rounding>(values)
#define _mm512_cvtepi8_epi32 emulated_cvtepi8_epi32
// NOLINTEND(bugprone-reserved-identifier)
