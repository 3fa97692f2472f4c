// The kernels that work on one token's row.

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/simd.h"

namespace tokenmill::cpu::TOKENMILL_ISA {
namespace {

// `sums` holds a block's codes added lane by lane.
TOKENMILL_INLINE int32_t seed_from(Ints sums) {
  if constexpr (!kNarrowSums) return -8 * sum_of_lanes(sums);
  // Inputs 0 and 1 of each quad meet in the low half of a partial sum, and 2 and 3 in the high.
  const Ints halves = sums * ((lane_numbers() & 2) == 0 ? -8 : -8 * 65536);
  const int32_t both = sum_of_lanes(halves);
  return both + ((both & 0x8000) << 1);  // returns what a negative low half borrowed
}

}  // namespace

void quantise(const float* values, size_t blocks, ActivationBlock* out, size_t stride) {
  for (; blocks > 0; --blocks, values += kBlock, out += stride) {
    Floats magnitudes{};
    TOKENMILL_UNROLL
    for (size_t first = 0; first < kBlock; first += kLanes) {
      magnitudes = greater(magnitudes, Floats(load<Ints>(values + first) & 0x7FFFFFFF));
    }
    // The floor keeps the reciprocal finite for a block of zeros.
    const float greatest = greater(greatest_lane(magnitudes), 1e-30F);
    const Floats reciprocal = splat(127 / greatest);
    Ints codes[kBlockVectors];
    Ints sums{};
    TOKENMILL_UNROLL
    for (size_t vector = 0; vector < kBlockVectors; ++vector) {
      const Floats scaled = load<Floats>(values + vector * kLanes) * reciprocal;
      codes[vector] = Ints(Words(scaled + kRounder) << 24) >> 24;
      sums += codes[vector];
    }
    store_int8(out->codes, codes);
    out->scale = greatest * (1.0F / 127);
    out->seed = seed_from(sums);
  }
}

void normalise(const float* values, const float* weight, float epsilon, size_t size, float* out) {
  Floats squares[kBlockVectors] = {};
  for (size_t first = 0; first < size; first += kBlock) {
    TOKENMILL_UNROLL
    for (size_t vector = 0; vector < kBlockVectors; ++vector) {
      const auto x = load<Floats>(values + first + vector * kLanes);
      squares[vector] = multiply_add(x, x, squares[vector]);
    }
  }
  TOKENMILL_UNROLL
  for (size_t vector = 1; vector < kBlockVectors; ++vector) squares[0] += squares[vector];
  const float mean = sum_of_lanes(squares[0]) / static_cast<float>(size);
  const float factor = 1 / __builtin_sqrtf(greater(mean + epsilon, 1e-37F));
  for (size_t first = 0; first < (size + kBlock - 1) / kBlock * kBlock; first += kLanes) {
    store(out + first, load<Floats>(values + first) * factor * load<Floats>(weight + first));
  }
}

void gate(float* rows, size_t tokens) {
  for (; tokens > 0; --tokens, rows += 2 * kBlock) {
    for (size_t first = 0; first < kBlock; first += kLanes) {
      const auto x = load<Floats>(rows + first);
      store(rows + first, x / (1.0F + exponential(-x)) * load<Floats>(rows + kBlock + first));
    }
  }
}

void to_float16(const float* values, size_t blocks, Float16* out) {
  const Floats limit = splat(65504.0F);
  for (size_t first = 0; first < blocks * kBlock; first += kLanes) {
    store_float16(out + first, greater(-limit, lesser(limit, load<Floats>(values + first))));
  }
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
