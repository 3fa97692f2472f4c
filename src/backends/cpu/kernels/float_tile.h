#pragma once

#include "backends/cpu/kernels/simd.h"

namespace tokenmill::cpu::TOKENMILL_ISA {

// A small float matrix product in registers. Each sum takes its terms one after another, so the
// tile's shape has no effect on its bits.
template <size_t Rows, size_t Vectors>
struct FloatTile {
  Floats sums[Rows][Vectors] = {};

  // sums[row] += factors[row][index] * columns, where column(v) gives the vth vector of those.
  template <class Column>
  TOKENMILL_INLINE void add(const float* const* factors, size_t index, const Column& column) {
    // The shorter side waits in registers, and the longer passes through one.
    constexpr bool kWide = Rows < Vectors;
    const auto factor = [&](size_t row) { return splat(factors[row][index]); };
    Floats held[least(Rows, Vectors)];
    TOKENMILL_UNROLL
    for (size_t i = 0; i < least(Rows, Vectors); ++i) held[i] = kWide ? factor(i) : column(i);
    TOKENMILL_UNROLL
    for (size_t j = 0; j < (kWide ? Vectors : Rows); ++j) {
      const Floats passing = kWide ? column(j) : factor(j);
      TOKENMILL_UNROLL
      for (size_t i = 0; i < least(Rows, Vectors); ++i) {
        Floats& sum = kWide ? sums[i][j] : sums[j][i];
        sum = multiply_add(passing, held[i], sum);
      }
    }
  }

  TOKENMILL_INLINE void read(const float* from, size_t stride) {
    TOKENMILL_UNROLL
    for (size_t i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] =
          load<Floats>(from + i / Vectors * stride + i % Vectors * kLanes);
    }
  }

  TOKENMILL_INLINE void write(float* to, size_t stride) const {
    TOKENMILL_UNROLL
    for (size_t i = 0; i < Rows * Vectors; ++i) {
      store(to + i / Vectors * stride + i % Vectors * kLanes, sums[i / Vectors][i % Vectors]);
    }
  }
};

}  // namespace tokenmill::cpu::TOKENMILL_ISA
