#pragma once

// A kernel is a struct with its Call, its launch bounds, and `run`.

#include <cmath>

#include "backends/cuda/kernel_calls.h"

#include TOKENMILL_CUDA_PRIMITIVES

namespace tokenmill::cuda {

// What one load or store moves at best.
template <class T>
struct alignas(4 * sizeof(T)) Four {
  T at[4];
};

struct alignas(8) TwoWords {
  uint32_t at[2];
};

template <class T>
TOKENMILL_DEVICE T load(const void* from) {
  return *static_cast<const T*>(from);
}

template <class T>
TOKENMILL_DEVICE void store(void* to, T value) {
  *static_cast<T*>(to) = value;
}

TOKENMILL_DEVICE int lane_index() { return thread_index() & (kWarp - 1); }
TOKENMILL_DEVICE int warp_index() { return static_cast<unsigned>(thread_index()) / kWarp; }
TOKENMILL_DEVICE int least(int a, int b) { return a < b ? a : b; }

TOKENMILL_DEVICE void wait_at_start() {
  let_next_kernel_start();
  wait_for_earlier_kernels();
}

TOKENMILL_DEVICE float warp_sum(float value) {
  TOKENMILL_UNROLL
  for (int mask = kWarp / 2; mask > 0; mask /= 2) value += exchange(value, mask);
  return value;
}

TOKENMILL_DEVICE uint16_t to_half(float value, bool bfloat = false) {
  return static_cast<uint16_t>(to_pair(value, 0, bfloat));
}

inline constexpr float kLog2E = 1.44269504F;

TOKENMILL_DEVICE float sigmoid(float x) { return divide(1, 1 + power_of_two(-kLog2E * x)); }

// cap * tanh(x / cap).
TOKENMILL_DEVICE float soft_cap(float x, float cap) {
  return 2 * cap * sigmoid(divide(2 * x, cap)) - cap;
}

// What a norm learns from a row.
struct Moments {
  float mean;
  float factor;

  TOKENMILL_DEVICE Moments(const NormView& norm, float sum, float sum_of_squares)
      : mean(norm.centred ? divide(sum, norm.size) : 0),
        factor(divide(1, sqrtf(fmaxf(divide(sum_of_squares, norm.size) - mean * mean, 0) +
                               norm.epsilon + 1e-37F))) {}

  TOKENMILL_DEVICE float apply(float x, float weight) const { return (x - mean) * factor * weight; }
};

}  // namespace tokenmill::cuda
