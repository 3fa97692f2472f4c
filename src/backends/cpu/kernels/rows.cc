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

// The sum of term(x) over a row of `size` values, padded to kBlock.
template <class Term>
TOKENMILL_INLINE float sum_of(const float* values, size_t size, const Term& term) {
  Floats sums[kBlockVectors] = {};
  for (size_t block = 0; block < size; block += kBlock) {
    TOKENMILL_UNROLL
    for (size_t vector = 0; vector < kBlockVectors; ++vector) {
      const size_t first = block + vector * kLanes;
      const Ints inside = lane_numbers() + static_cast<int32_t>(first) < static_cast<int32_t>(size);
      sums[vector] += Floats(inside & Ints(term(load<Floats>(values + first))));
    }
  }
  TOKENMILL_UNROLL
  for (size_t vector = 1; vector < kBlockVectors; ++vector) sums[0] += sums[vector];
  return sum_of_lanes(sums[0]);
}

TOKENMILL_INLINE Floats silu(Floats x) { return x / (1.0F + exponential(-x)); }

// (1 + tanh(y)) / 2 is the sigmoid of 2y.
TOKENMILL_INLINE Floats tanh_gelu(Floats x) {
  constexpr float kFactor = -2 * 0.7978845608F;
  const Floats slope = multiply_add(x * x, splat(kFactor * 0.044715F), splat(kFactor));
  return x / (1.0F + exponential(x * slope));
}

// With erf from formula 7.1.26 of Abramowitz and Stegun, which is within 2e-7.
TOKENMILL_INLINE Floats gelu(Floats x) {
  const Floats z = greater(x, -x) * 0.70710678F;
  const Floats t = 1.0F / multiply_add(z, splat(0.3275911F), splat(1.0F));
  constexpr float kTerms[] = {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F};
  Floats series = splat(1.061405429F);
  TOKENMILL_UNROLL
  for (const float term : kTerms) series = multiply_add(series, t, splat(term));
  const Floats tail = 0.5F * series * t * exponential(-z * z);
  return x * (x < 0.0F ? tail : 1.0F - tail);
}

template <Floats (*Function)(Floats)>
void activate_with(bool gated, float* rows, size_t tokens) {
  for (; tokens > 0; --tokens, rows += gated ? 2 * kBlock : kBlock) {
    for (size_t first = 0; first < kBlock; first += kLanes) {
      const Floats activated = Function(load<Floats>(rows + first));
      store(rows + first, gated ? activated * load<Floats>(rows + kBlock + first) : activated);
    }
  }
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

void normalise(const float* values, const NormRows& norm, float* out) {
  const auto [weight, bias, epsilon, centred, size] = norm;
  const auto mean_of = [&](const auto& term) {
    return sum_of(values, norm.size, term) / static_cast<float>(norm.size);
  };
  const float mean = centred ? mean_of([](Floats x) { return x; }) : 0;
  const float variance = mean_of([&](Floats x) { return (x - mean) * (x - mean); });
  const float factor = 1 / __builtin_sqrtf(greater(variance + epsilon, 1e-37F));
  for (size_t first = 0; first < (size + kBlock - 1) / kBlock * kBlock; first += kLanes) {
    const Floats y = (load<Floats>(values + first) - mean) * factor * load<Floats>(weight + first);
    store(out + first, bias == nullptr ? y : y + load<Floats>(bias + first));
  }
}

void activate(Activation activation, bool gated, float* rows, size_t tokens) {
  switch (activation) {
    case Activation::kSilu:
      return activate_with<silu>(gated, rows, tokens);
    case Activation::kTanhGelu:
      return activate_with<tanh_gelu>(gated, rows, tokens);
    case Activation::kGelu:
      return activate_with<gelu>(gated, rows, tokens);
  }
}

void scale_and_cap(float* values, size_t blocks, float scale, float cap) {
  for (size_t first = 0; first < blocks * kBlock; first += kLanes) {
    const Floats x = load<Floats>(values + first) * scale;
    store(values + first, cap == 0 ? x : soft_cap(x, cap));
  }
}

void to_float16(const float* values, size_t blocks, Float16* out) {
  const Floats limit = splat(65504.0F);
  for (size_t first = 0; first < blocks * kBlock; first += kLanes) {
    store_float16(out + first, greater(-limit, lesser(limit, load<Floats>(values + first))));
  }
}

float to_int16(const float* values, size_t size, float length, int16_t* out) {
  const float own_length = length_from(sum_of(values, size, [](Floats x) { return x * x; }));
  const float factor = length / own_length;
  for (size_t first = 0; first < size; first += kLanes) {
    store_int16(out + first, load<Floats>(values + first) * factor);
  }
  return own_length / length;
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
