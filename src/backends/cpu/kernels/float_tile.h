#pragma once

#include "backends/cpu/kernels/simd.h"

namespace tokenmill::cpu::TOKENMILL_ISA {

// A small float matrix product in registers. Each sum takes its terms one after another, so the
// tile's shape has no effect on its bits. With Ints for Vector, each factor and each lane of a
// column is a pair of int16 in the place of a float.
template <size_t Rows, size_t Vectors, class Vector = Floats>
struct FloatTile {
  Vector sums[Rows][Vectors] = {};

  // sums[row] += factors[row][index] * columns, where column(v) gives the vth vector of those.
  template <class Column>
  TOKENMILL_INLINE void add(const float* const* factors, size_t index, const Column& column) {
    // The shorter side waits in registers, and the longer passes through one.
    constexpr bool kWide = Rows < Vectors;
    using Lane = std::remove_reference_t<decltype(sums[0][0][0])>;
    const auto factor = [&](size_t row) { return splat(load<Lane>(factors[row] + index)); };
    Vector held[least(Rows, Vectors)];
    TOKENMILL_UNROLL
    for (size_t i = 0; i < least(Rows, Vectors); ++i) held[i] = kWide ? factor(i) : column(i);
    TOKENMILL_UNROLL
    for (size_t j = 0; j < (kWide ? Vectors : Rows); ++j) {
      const Vector passing = kWide ? column(j) : factor(j);
      TOKENMILL_UNROLL
      for (size_t i = 0; i < least(Rows, Vectors); ++i) {
        Vector& sum = kWide ? sums[i][j] : sums[j][i];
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

  // Writes finish(sum, its row, its vector) for each.
  template <class Finish>
  TOKENMILL_INLINE void write(float* to, size_t stride, const Finish& finish) const {
    TOKENMILL_UNROLL
    for (size_t i = 0; i < Rows * Vectors; ++i) {
      const size_t row = i / Vectors;
      store(to + row * stride + i % Vectors * kLanes,
            finish(sums[row][i % Vectors], row, i % Vectors));
    }
  }

  TOKENMILL_INLINE void write(float* to, size_t stride) const {
    write(to, stride, [](Vector sum, size_t, size_t) { return sum; });
  }
};

}  // namespace tokenmill::cpu::TOKENMILL_ISA
