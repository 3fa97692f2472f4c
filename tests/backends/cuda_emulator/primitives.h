#pragma once

// The plain twin of src/backends/cuda/kernels/primitives.h, which says what each one means.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include "backends/cuda_emulator/threads.h"
#include "base/float_types.h"

#define TOKENMILL_DEVICE inline
#define TOKENMILL_UNROLL
#define TOKENMILL_UNROLL_LOADS

namespace tokenmill::cuda {

inline int thread_index() { return emulator::block.running->index; }
inline int thread_count() { return emulator::block.launch.threads; }
inline int block_index(int axis) { return emulator::block.index[axis]; }
inline int block_count(int axis) { return emulator::block.launch.blocks[axis]; }
inline std::byte* shared_memory() { return emulator::block.shared; }

inline void sync_block() { emulator::wait_for_block(); }
inline void sync_warp() { emulator::wait_for_warp(); }
inline void fence_device() {}
inline int fetch_add(int* to, int value) { return std::exchange(*to, *to + value); }
inline void add_later(float* to, float value) { *to += value; }

// Kernels run one after another here.
inline void let_next_kernel_start() {}
inline void wait_for_earlier_kernels() {}

inline float exchange(float value, int mask) {
  const int lane = thread_index() % kWarp;
  emulator::Exchange& shown = emulator::next_exchange();
  shown.values[lane] = value;
  sync_warp();
  return shown.values[lane ^ mask];
}

inline void copy_later(void* to, const void* from, bool valid = true) {
  emulator::block.running->copy_groups.back().push_back({to, valid ? from : nullptr});
  std::memset(to, 0xFF, 16);  // the card may write it at any time from now on
}

inline void end_copy_group() { emulator::block.running->copy_groups.emplace_back(); }

template <int Pending>
void wait_for_copies() {
  for (auto& groups = emulator::block.running->copy_groups; groups.size() > Pending + 1;
       groups.pop_front()) {
    for (const auto& [to, from] : groups.front()) {
      from ? std::memcpy(to, from, 16) : std::memset(to, 0, 16);
    }
  }
}

template <bool Transposed>
void load_matrices(uint32_t (&to)[4], const void* row) {
  const int lane = thread_index() % kWarp;
  emulator::Exchange& shown = emulator::next_exchange();
  shown.rows[lane] = row;
  sync_warp();
  for (int matrix = 0; matrix < 4; ++matrix) {
    const auto element = [&](int i, int j) -> uint32_t {
      if (Transposed) std::swap(i, j);
      return static_cast<const uint16_t*>(shown.rows[8 * matrix + i])[j];
    };
    to[matrix] = element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
  }
}

inline float half_of(uint32_t pair, int which, bool bfloat = false) {
  const auto bits = static_cast<uint16_t>(pair >> 16 * which);
  return bfloat ? BFloat16{bits}.to_float() : Float16{bits}.to_float();
}

template <bool BFloat>
void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  const int g = thread_index() % kWarp / 4;
  const int c = thread_index() % 4 * 2;
  emulator::Exchange& shown = emulator::next_exchange();
  for (int i = 0; i < 8; ++i)
    shown.a[g + i / 2 % 2 * 8][c + i / 4 * 8 + i % 2] = half_of(a[i / 2], i % 2, BFloat);
  for (int i = 0; i < 4; ++i)
    shown.b_transposed[g][c + i / 2 * 8 + i % 2] = half_of(i < 2 ? b0 : b1, i % 2, BFloat);
  sync_warp();
  for (int k = 0; k < 16; ++k) {
    for (int i = 0; i < 4; ++i)
      sums[i] += shown.a[g + i / 2 * 8][k] * shown.b_transposed[c + i % 2][k];
  }
}

inline uint32_t to_pair(float first, float second, bool bfloat = false) {
  const auto bits = [&](float x) -> uint32_t {
    return bfloat ? BFloat16::from(x).bits : Float16::from(std::clamp(x, -65504.0F, 65504.0F)).bits;
  };
  return bits(first) | bits(second) << 16;
}

inline uint32_t subtract_pairs(uint32_t a, uint32_t b) {
  return to_pair(half_of(a, 0) - half_of(b, 0), half_of(a, 1) - half_of(b, 1));
}

inline uint32_t scale_pair(uint32_t pair, uint32_t factors, bool high) {
  const float factor = half_of(factors, high);
  return to_pair(half_of(pair, 0) * factor, half_of(pair, 1) * factor);
}

inline uint32_t mask_and_set(uint32_t value, uint32_t mask, uint32_t bits) {
  return (value & mask) | bits;
}

inline uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t choices) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t picked = 0;
  for (int i = 0; i < 4; ++i) picked |= (bytes >> 8 * (choices >> 4 * i & 7) & 0xFF) << 8 * i;
  return picked;
}

inline float power_of_two(float x) { return std::exp2(x); }
inline float divide(float a, float b) { return a / b; }
inline uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }
inline float float_from(uint32_t bits) { return std::bit_cast<float>(bits); }

}  // namespace tokenmill::cuda
