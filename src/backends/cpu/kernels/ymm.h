#pragma once

#include <immintrin.h>

// What AVX2 and AVX-VNNI share: all but the dot product.
namespace tokenmill::cpu::TOKENMILL_ISA {

inline constexpr size_t kLanes = 8;
inline constexpr size_t kRegisters = 16;
inline constexpr bool kSignedCodes = false;
inline constexpr bool kMultipliesPairs = true;

using Floats = float __attribute__((vector_size(32)));
using Ints = int32_t __attribute__((vector_size(32)));
using Words = uint32_t __attribute__((vector_size(32)));

TOKENMILL_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm256_fmadd_ps(a, b, c);
}

TOKENMILL_INLINE Ints load_quad(const int8_t* inputs, size_t quad) {
  int32_t four;
  std::memcpy(&four, inputs + 4 * quad, sizeof four);
  return four + Ints{};
}

TOKENMILL_INLINE Words load_uint16(const void* from) {
  return Words(_mm256_cvtepu16_epi32(_mm_loadu_si128(static_cast<const __m128i*>(from))));
}

TOKENMILL_INLINE Ints load_int8(const void* from) {
  return Ints(_mm256_cvtepi8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(from))));
}

TOKENMILL_INLINE void store_int8(int8_t* to, const Ints (&block)[kBlock / kLanes]) {
  const __m256i bytes =
      _mm256_packs_epi16(_mm256_packs_epi32(__m256i(block[0]), __m256i(block[1])),
                         _mm256_packs_epi32(__m256i(block[2]), __m256i(block[3])));
  // Packing works within each half of a register, which leaves the words interleaved.
  const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_permutevar8x32_epi32(bytes, order));
}

TOKENMILL_INLINE Floats load_float16(const void* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from)));
}

TOKENMILL_INLINE void store_float16(Float16* to, Floats values) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
