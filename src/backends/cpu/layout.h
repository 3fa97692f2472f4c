#pragma once

#include <cstddef>
#include <cstdint>

#include "base/float_types.h"

// How weights, activations and KV lie in memory: what the kernels and their callers agree on.
namespace tokenmill::cpu {

// Inputs that share a scale. Every width is padded with zeros to a multiple of it.
inline constexpr size_t kBlock = 32;

// Weights are cut into panels of two vectors' worth of outputs. A lane is an output, so sums never
// cross lanes, and a panel is one run of memory, block after block. A block holds:
//   floats     [input][output] values
//   quantised  [word][output] codes, four bytes each; then [output] scales; then, if there are
//              any, [output] zero points as int8 distances from the middle code
// Byte j of word w is input 4w + j in 8 bits. In 4 bits its low half is input 8w + j and its high
// half 8w + 4 + j, so that a mask and a shift each give four consecutive inputs.
struct PanelFormat {
  size_t outputs;
  int bits;        // 0 for floats
  FloatType type;  // of the values, or of the scales
  bool has_zero_points;
  // Offsets within a block, and its size.
  size_t scales_at;
  size_t zero_points_at;
  size_t block_bytes;
};

constexpr PanelFormat panel_format(size_t outputs, int bits, FloatType type, bool has_zero_points) {
  const size_t scales_at = outputs * kBlock * (bits == 0 ? size_of(type) * 8 : bits) / 8;
  const size_t zero_points_at = scales_at + (bits == 0 ? 0 : outputs * size_of(type));
  const size_t block_bytes = zero_points_at + (has_zero_points ? outputs : 0);
  return {outputs, bits, type, has_zero_points, scales_at, zero_points_at, block_bytes};
}

// One token's block of inputs, rounded to int8. Tokens are grouped in tiles, and a tile is
// [block][token], the order in which a kernel reads it. The last tile may have fewer tokens.
struct ActivationBlock {
  int8_t codes[kBlock];
  float scale;
  // -8 times the codes' sum, in the kernels' own form of a partial sum. A dot product that starts
  // from it has the middle code, which is the usual zero point, already subtracted.
  int32_t seed;
};

// Positions in a KV page. For each layer and KV head it holds keys as [value][position], so that
// lanes are positions when scoring, and then values as [position][value], padded to kBlock.
inline constexpr size_t kPageSize = 32;

// Attention is cut at multiples of this many positions, and the parts are merged in order. The cuts
// give idle threads work in decode, and being fixed they keep the result the same for any batch.
inline constexpr size_t kAttentionSpan = 128;

// Attention over some positions is their values weighted by exp(score - greatest), with these.
struct SoftmaxTotals {
  float greatest;  // score
  float sum;       // of the weights
};

}  // namespace tokenmill::cpu
