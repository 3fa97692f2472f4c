#pragma once

#include <array>
#include <cstddef>
#include <cstring>

// For loops over quads, whose arrays must become registers.
#define TOKENMILL_EACH_QUAD _Pragma("GCC unroll 8")

// Vectors of the one width that every processor has, so that sums have one order everywhere.
namespace tokenmill {

using Quad [[gnu::vector_size(16)]] = float;

template <size_t Floats>
using Quads = std::array<Quad, Floats / 4>;

inline Quad load_quad(const float* values) {
  Quad quad;
  std::memcpy(&quad, values, sizeof quad);
  return quad;
}

inline void store_quad(float* values, Quad quad) { std::memcpy(values, &quad, sizeof quad); }

#ifdef __SSE__  // where GCC makes four instructions of the plain form
inline Quad lesser(Quad a, Quad b) { return __builtin_ia32_minps(a, b); }
inline Quad greater(Quad a, Quad b) { return __builtin_ia32_maxps(a, b); }
#else
inline Quad lesser(Quad a, Quad b) { return a < b ? a : b; }
inline Quad greater(Quad a, Quad b) { return a > b ? a : b; }
#endif

inline Quad sum_of_each(const Quads<16>& quads) {
  const auto pair_sums = [](Quad a, Quad b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  };
  return pair_sums(pair_sums(quads[0], quads[1]), pair_sums(quads[2], quads[3]));
}

template <size_t Floats>
[[gnu::always_inline]] inline void add_multiple(Quads<Floats>& sums,
                                                const std::array<float, Floats>& values,
                                                float factor) {
  TOKENMILL_EACH_QUAD
  for (size_t i = 0; i < Floats / 4; ++i) sums[i] += load_quad(&values[4 * i]) * factor;
}

}  // namespace tokenmill
