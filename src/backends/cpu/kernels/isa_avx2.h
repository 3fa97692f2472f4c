#pragma once

#include <immintrin.h>

namespace tokenmill::cpu::TOKENMILL_ISA {

inline constexpr const char* kName = "avx2";
inline constexpr size_t kLanes = 8;
// 12 sums, 2 vectors of weights, a broadcast and a product fill the 16 registers.
inline constexpr size_t kTileTokens = 6;
// Widening once a block, not once a product, halves the work of the multipliers.
inline constexpr bool kNarrowSums = true;

using Floats = float __attribute__((vector_size(32)));
using Ints = int32_t __attribute__((vector_size(32)));
using Words = uint32_t __attribute__((vector_size(32)));

TOKENMILL_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm256_fmadd_ps(a, b, c);
}

// In assembly, because GCC would regroup the additions and spill the products.
TOKENMILL_INLINE Ints dot_add(Ints sums, Ints codes, Ints inputs) {
  Ints products;
  asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
      : "+x"(sums), "=&x"(products)
      : "x"(codes), "x"(inputs));
  return sums;
}

TOKENMILL_INLINE Ints dot_total(Ints sums, int16_t factor) {
  return Ints(_mm256_madd_epi16(__m256i(sums), _mm256_set1_epi16(factor)));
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
