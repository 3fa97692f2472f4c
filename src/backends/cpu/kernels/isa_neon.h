#pragma once

#include <arm_neon.h>

// NEON with the dot products of Armv8.2.
namespace tokenmill::cpu::TOKENMILL_ISA {

inline constexpr const char* kName = "neon";
inline constexpr size_t kLanes = 4;
inline constexpr size_t kRegisters = 32;
// 16 sums, 2 vectors of weights and a vector of inputs for each token take 26 of the 32 registers.
inline constexpr size_t kTileTokens = 8;
inline constexpr bool kNarrowSums = false;
// Unsigned times signed came only with Armv8.6.
inline constexpr bool kSignedCodes = true;
inline constexpr bool kMultipliesPairs = false;

using Floats = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));

TOKENMILL_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }

TOKENMILL_INLINE Ints multiply_add(Ints a, Ints b, Ints c) {
  return c + vpaddq_s32(vmull_s16(vget_low_s16(int16x8_t(a)), vget_low_s16(int16x8_t(b))),
                        vmull_high_s16(int16x8_t(a), int16x8_t(b)));
}

// The dot product can pick its inputs from any lane, so one load serves four quads.
struct Quad {
  int8x16_t sixteen;
  size_t lane;
};

TOKENMILL_INLINE Quad load_quad(const int8_t* inputs, size_t quad) {
  return {vld1q_s8(inputs + quad / 4 * 16), quad % 4};
}

TOKENMILL_INLINE Ints dot_add(Ints sums, Ints codes, Quad inputs) {
  // The lane is part of the instruction. In an unrolled loop, just one of these remains.
  if (inputs.lane == 0) return vdotq_laneq_s32(sums, int8x16_t(codes), inputs.sixteen, 0);
  if (inputs.lane == 1) return vdotq_laneq_s32(sums, int8x16_t(codes), inputs.sixteen, 1);
  if (inputs.lane == 2) return vdotq_laneq_s32(sums, int8x16_t(codes), inputs.sixteen, 2);
  return vdotq_laneq_s32(sums, int8x16_t(codes), inputs.sixteen, 3);
}

TOKENMILL_INLINE Ints dot_total(Ints sums, int16_t factor) { return sums * factor; }

TOKENMILL_INLINE Words high_halves(Words words) { return Words(uint8x16_t(words) >> 4); }

TOKENMILL_INLINE Words load_uint16(const void* from) {
  return vmovl_u16(vld1_u16(static_cast<const uint16_t*>(from)));
}

TOKENMILL_INLINE Ints load_int8(const void* from) {
  uint32_t four;
  std::memcpy(&four, from, sizeof four);
  return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(four))));
}

TOKENMILL_INLINE void store_int8(int8_t* to, const Ints (&block)[kBlock / kLanes]) {
  TOKENMILL_UNROLL
  for (size_t first = 0; first < kBlock / kLanes; first += 4) {
    const int16x8_t low = vuzp1q_s16(int16x8_t(block[first]), int16x8_t(block[first + 1]));
    const int16x8_t high = vuzp1q_s16(int16x8_t(block[first + 2]), int16x8_t(block[first + 3]));
    vst1q_s8(to + first * kLanes, vuzp1q_s8(int8x16_t(low), int8x16_t(high)));
  }
}

TOKENMILL_INLINE Floats load_float16(const void* from) {
  return vcvt_f32_f16(float16x4_t(vld1_u16(static_cast<const uint16_t*>(from))));
}

TOKENMILL_INLINE void store_float16(Float16* to, Floats values) {
  vst1_u16(&to->bits, uint16x4_t(vcvt_f16_f32(values)));
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
