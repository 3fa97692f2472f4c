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
    Floats columns[Vectors];
    TOKENMILL_UNROLL
    for (size_t vector = 0; vector < Vectors; ++vector) columns[vector] = column(vector);
    TOKENMILL_UNROLL
    for (size_t row = 0; row < Rows; ++row) {
      const Floats factor = splat(factors[row][index]);
      TOKENMILL_UNROLL
      for (size_t vector = 0; vector < Vectors; ++vector) {
        sums[row][vector] = multiply_add(factor, columns[vector], sums[row][vector]);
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
