#pragma once

#include "backends/cpu/kernels/ymm.h"

namespace tokenmill::cpu::TOKENMILL_ISA {

inline constexpr const char* kName = "avx2";
// 12 sums, 2 vectors of weights, a broadcast and a product fill the 16 registers.
inline constexpr size_t kTileTokens = 6;
// Widening once a block, not once a product, halves the work of the multipliers.
inline constexpr bool kNarrowSums = true;

TOKENMILL_INLINE Ints multiply_add(Ints a, Ints b, Ints c) {
  return c + Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}

// In assembly, because GCC would regroup the additions and spill the products.
TOKENMILL_INLINE Ints dot_add(Ints sums, Ints codes, Ints inputs) {
  Ints products;
  asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
      : "+x"(sums), "=&x"(products)
      : "x"(codes), "x"(inputs));
  return sums;
}

// Zen 3 runs this order 2% faster than one product after the other.
TOKENMILL_INLINE void dot_add(Ints (&sums)[2], const Ints (&codes)[2], Ints inputs) {
  Ints products;
  asm("vpmaddubsw %3, %4, %2\n\tvpmaddubsw %3, %5, %3\n\tvpaddw %2, %0, %0\n\tvpaddw %3, %1, %1"
      : "+x"(sums[0]), "+x"(sums[1]), "=&x"(products), "+x"(inputs)
      : "x"(codes[0]), "x"(codes[1]));
}

TOKENMILL_INLINE Ints dot_total(Ints sums, Ints factors) {
  return Ints(_mm256_madd_epi16(__m256i(sums), __m256i(factors)));
}

TOKENMILL_INLINE Ints dot_total(Ints sums, int16_t factor) {
  return Ints(_mm256_madd_epi16(__m256i(sums), _mm256_set1_epi16(factor)));
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
