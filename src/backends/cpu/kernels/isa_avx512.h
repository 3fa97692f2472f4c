#pragma once

// The tests also compile this file over an emulation of the intrinsics, for machines without them.
#if defined(__AVX512F__)
#include <immintrin.h>
#endif

namespace tokenmill::cpu::TOKENMILL_ISA {

inline constexpr const char* kName = "avx512";
inline constexpr size_t kLanes = 16;
inline constexpr size_t kRegisters = 32;
// 12 sums cover the dot product's latency of 4 or 5 cycles on two ports.
inline constexpr size_t kTileTokens = 6;
inline constexpr bool kNarrowSums = false;
inline constexpr bool kSignedCodes = false;
inline constexpr bool kMultipliesPairs = true;

using Floats = float __attribute__((vector_size(64)));
using Ints = int32_t __attribute__((vector_size(64)));
using Words = uint32_t __attribute__((vector_size(64)));

TOKENMILL_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm512_fmadd_ps(a, b, c);
}

TOKENMILL_INLINE Ints multiply_add(Ints a, Ints b, Ints c) {
  return Ints(_mm512_dpwssd_epi32(__m512i(c), __m512i(a), __m512i(b)));
}

TOKENMILL_INLINE Ints load_quad(const int8_t* inputs, size_t quad) {
  int32_t four;
  std::memcpy(&four, inputs + 4 * quad, sizeof four);
  return four + Ints{};
}

TOKENMILL_INLINE Ints dot_add(Ints sums, Ints codes, Ints inputs) {
  return Ints(_mm512_dpbusd_epi32(__m512i(sums), __m512i(codes), __m512i(inputs)));
}

TOKENMILL_INLINE Ints dot_total(Ints sums, int16_t factor) { return sums * factor; }

TOKENMILL_INLINE Words load_uint16(const void* from) {
  return Words(_mm512_cvtepu16_epi32(_mm256_loadu_si256(static_cast<const __m256i*>(from))));
}

TOKENMILL_INLINE Ints load_int8(const void* from) {
  return Ints(_mm512_cvtepi8_epi32(_mm_loadu_si128(static_cast<const __m128i*>(from))));
}

TOKENMILL_INLINE void store_int8(int8_t* to, const Ints (&block)[kBlock / kLanes]) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtsepi32_epi8(__m512i(block[0])));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to) + 1, _mm512_cvtsepi32_epi8(__m512i(block[1])));
}

TOKENMILL_INLINE Floats load_float16(const void* from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(static_cast<const __m256i*>(from)));
}

TOKENMILL_INLINE void store_float16(Float16* to, Floats values) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
