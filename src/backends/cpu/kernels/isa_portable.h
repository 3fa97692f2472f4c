#pragma once

// The primitives in plain C++, on the 128-bit vectors that every 64-bit processor has.
namespace tokenmill::cpu::TOKENMILL_ISA {

inline constexpr const char* kName = "portable";
inline constexpr size_t kLanes = 4;
inline constexpr size_t kRegisters = 16;  // for vectors
// A tile is this many tokens by a panel's two vectors. This leaves half of 16 registers for the
// several steps that each product takes here.
inline constexpr size_t kTileTokens = 4;
// Whether a lane of partial sums is two int16, one for each pair of bytes, rather than one int32.
// Such sums hold a block's products with 4-bit codes, and no more.
inline constexpr bool kNarrowSums = true;
// Whether dot_add takes codes as int8, rather than uint8.
inline constexpr bool kSignedCodes = false;
// Whether multiply_add is faster on pairs of int16 than twice on floats.
inline constexpr bool kMultipliesPairs = false;

using Floats = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));

// a * b + c, rounded once or twice, but the same way everywhere.
TOKENMILL_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }

// The same for lanes that are pairs of int16, with both products added to c.
TOKENMILL_INLINE Ints multiply_add(Ints a, Ints b, Ints c) {
  return (Ints(Words(a) << 16) >> 16) * (Ints(Words(b) << 16) >> 16) + (a >> 16) * (b >> 16) + c;
}

// Inputs 4 * quad to 4 * quad + 3 of a block, in whichever form dot_add takes them.
TOKENMILL_INLINE Ints load_quad(const int8_t* inputs, size_t quad) {
  int32_t four;
  std::memcpy(&four, inputs + 4 * quad, sizeof four);
  return four + Ints{};
}

// Adds to each lane's partial sum its four codes times the four signed inputs.
TOKENMILL_INLINE Ints dot_add(Ints sums, Ints codes, Ints inputs) {
  using Signed = int16_t __attribute__((vector_size(16)));
  using Unsigned = uint16_t __attribute__((vector_size(16)));
  const auto even = Unsigned(Signed(Unsigned(inputs) << 8) >> 8);
  const auto odd = Unsigned(Signed(inputs) >> 8);
  return Ints(Unsigned(sums) + (Unsigned(codes) & 0xFF) * even + (Unsigned(codes) >> 8) * odd);
}

// Each lane's partial sum as an int32, times a small factor.
TOKENMILL_INLINE Ints dot_total(Ints sums, int16_t factor) {
  return ((Ints(Words(sums) << 16) >> 16) + (sums >> 16)) * factor;
}

// The same for narrow sums alone, with a factor for each lane: an int16, in both of its halves.
TOKENMILL_INLINE Ints dot_total(Ints sums, Ints factors) {
  return dot_total(sums, 1) * (factors >> 16);
}

TOKENMILL_INLINE Words load_uint16(const void* from) {
  uint16_t values[kLanes];
  std::memcpy(values, from, sizeof values);
  return Words{values[0], values[1], values[2], values[3]};
}

TOKENMILL_INLINE Ints load_int8(const void* from) {
  const auto* values = static_cast<const int8_t*>(from);
  return Ints{values[0], values[1], values[2], values[3]};
}

// Stores a block's worth of lanes, each within int8's range.
TOKENMILL_INLINE void store_int8(int8_t* to, const Ints (&block)[kBlock / kLanes]) {
  for (size_t i = 0; i < kBlock; ++i) to[i] = static_cast<int8_t>(block[i / kLanes][i % kLanes]);
}

TOKENMILL_INLINE Floats load_float16(const void* from) {
  const Words bits = load_uint16(from);
  const Words magnitude = (bits & 0x7FFF) << 13;
  // Multiplying moves the exponent's bias, and makes subnormals normal.
  const Words special = Words(magnitude >= 0x7C00 << 13) & 0x7F800000;
  return Floats(Words(Floats(magnitude) * 0x1p112F) | special | (bits & 0x8000) << 16);
}

TOKENMILL_INLINE void store_float16(Float16* to, Floats values) {
  for (size_t lane = 0; lane < kLanes; ++lane) to[lane] = Float16::from(values[lane]);
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
