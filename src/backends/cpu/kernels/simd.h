#pragma once

// This folder is compiled once for each instruction set, into the namespace TOKENMILL_ISA.
// Arithmetic is written with the compiler's vector types. TOKENMILL_ISA_HEADER adds the few
// primitives that they cannot express, and isa_portable.h says what each one means.
//
// Call no inline function from outside this folder unless it is sure to be inlined: the linker
// keeps one copy for everyone, and ours may hold instructions that the processor lacks.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "backends/cpu/kernels.h"

#define TOKENMILL_INLINE [[gnu::always_inline]] inline
// For loops over a tile, whose arrays must become registers. The build for fuzzing would take
// minutes to instrument the copies, and hardly runs them.
#if defined(__clang__) && defined(__SANITIZE_ADDRESS__)
#define TOKENMILL_UNROLL
#else
#define TOKENMILL_UNROLL _Pragma("GCC unroll 32")
#endif

#include TOKENMILL_ISA_HEADER

namespace tokenmill::cpu::TOKENMILL_ISA {

inline constexpr size_t kPanelVectors = 2;
inline constexpr size_t kPanelOutputs = kPanelVectors * kLanes;
inline constexpr size_t kBlockVectors = kBlock / kLanes;

TOKENMILL_INLINE constexpr size_t least(size_t a, size_t b) { return a < b ? a : b; }

template <class T>
TOKENMILL_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
TOKENMILL_INLINE void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

TOKENMILL_INLINE Floats splat(float value) { return value - Floats{}; }
TOKENMILL_INLINE Ints splat(int32_t value) { return value + Ints{}; }
TOKENMILL_INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

// Hides where a vector came from. With 32-bit partial sums, GCC would do the arithmetic on a splat
// in general registers, and spreading from those takes a port from the dot products.
TOKENMILL_INLINE Ints opaque(Ints value) {
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
  asm("" : "+v"(value));
#endif
  return value;
}

// Two dot products with the same inputs. An instruction set may overload it.
template <class Quad>
TOKENMILL_INLINE void dot_add(Ints (&sums)[2], const Ints (&codes)[2], Quad inputs) {
  sums[0] = dot_add(sums[0], codes[0], inputs);
  sums[1] = dot_add(sums[1], codes[1], inputs);
}

// The high 4 bits of each byte. An instruction set that can shift bytes overloads it.
template <class Vector>
TOKENMILL_INLINE Vector high_halves(Vector words) {
  return words >> 4 & 0x0F0F0F0F;
}

template <class Vector>
TOKENMILL_INLINE Vector greater(Vector a, Vector b) {
  return a > b ? a : b;
}

template <class Vector>
TOKENMILL_INLINE Vector lesser(Vector a, Vector b) {
  return a < b ? a : b;
}

TOKENMILL_INLINE Ints lane_numbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Ints>(kNumbers);
}

// Combines a vector's lanes, halving it each time.
template <class Vector, class Combine>
TOKENMILL_INLINE auto reduce(Vector v, Combine combine) {
  constexpr size_t kCount = sizeof v / sizeof v[0];
  if constexpr (kCount == 16) {
    return reduce(combine(__builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7),
                          __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15)),
                  combine);
  } else if constexpr (kCount == 8) {
    return reduce(combine(__builtin_shufflevector(v, v, 0, 1, 2, 3),
                          __builtin_shufflevector(v, v, 4, 5, 6, 7)),
                  combine);
  } else {
    v = combine(v, __builtin_shufflevector(v, v, 2, 3, 0, 1));
    return combine(v, __builtin_shufflevector(v, v, 1, 0, 3, 2))[0];
  }
}

template <class Vector>
TOKENMILL_INLINE auto sum_of_lanes(Vector v) {
  return reduce(v, [](auto a, auto b) { return a + b; });
}

TOKENMILL_INLINE float greatest_lane(Floats v) {
  return reduce(v, [](auto a, auto b) { return greater(a, b); });
}

// Adding this to a float below 2^22 rounds it to an integer, which lands in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

// Rounds lanes that are within int16's range.
TOKENMILL_INLINE void store_int16(void* to, Floats values) {
  using Shorts = int16_t __attribute__((vector_size(sizeof(Ints) / 2)));
  store(to, __builtin_convertvector(Ints(values + kRounder), Shorts));
}

// The Euclidean length of a vector, kept finite and above 0, so that even a NaN left in a page is
// undone by a weight of 0.
TOKENMILL_INLINE float length_from(float sum_of_squares) {
  return __builtin_sqrtf(lesser(greater(sum_of_squares, 1e-30F), 1e36F));
}

// e^x, within 3e-7 of its value. It is exactly 0 below -87, so masked scores weigh nothing.
TOKENMILL_INLINE Floats exponential(Floats x) {
  const Ints underflows = x < -87.0F;
  x = lesser(splat(88.0F), x);
  // x = n ln 2 + r. The first part of ln 2 has few bits, so its product with n is exact.
  const Floats shifted = multiply_add(x, splat(1.44269504F), splat(kRounder));
  const Floats n = shifted - kRounder;
  const Floats r =
      multiply_add(n, splat(-0x1.7f7d1cp-20F), multiply_add(n, splat(-0x1.62e4p-1F), x));
  Floats series = splat(1.0F / 720);
  constexpr float kTaylor[] = {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F};
  TOKENMILL_UNROLL
  for (const float term : kTaylor) series = multiply_add(series, r, splat(term));
  return Floats(~underflows & Ints(Words(series) + (Words(shifted) << 23)));
}

// cap * tanh(x / cap), within 3e-7 of the cap.
TOKENMILL_INLINE Floats soft_cap(Floats x, float cap) {
  return cap - 2 * cap / (exponential(x * (2 / cap)) + 1.0F);
}

// A vector of values stored as T.
template <class T>
TOKENMILL_INLINE Floats load_floats(const void* from) {
  if constexpr (std::is_same_v<T, Float16>) return load_float16(from);
  if constexpr (std::is_same_v<T, BFloat16>) return Floats(load_uint16(from) << 16);
  if constexpr (std::is_same_v<T, float>) return load<Floats>(from);
}

// Calls action with `count` as a compile-time constant from 1 to Max.
template <size_t Max, class Action>
TOKENMILL_INLINE void with_constant(size_t count, const Action& action) {
  if constexpr (Max > 1) {
    if (count < Max) return with_constant<Max - 1>(count, action);
  }
  action(std::integral_constant<size_t, Max>());
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
