#pragma once

#include <cstddef>
#include <cstdint>

#include "base/float_types.h"

// How weights, activations and KV lie in memory: what the kernels and their callers agree on.
namespace tokenmill::cpu {

inline constexpr size_t kCacheLine = 64;

// Activations that share a scale. Every width is padded with zeros to a multiple of it.
inline constexpr size_t kBlock = 32;

// One core reads memory a quarter faster from four places at once than from one (Zen 3), and
// decode does little else.
inline constexpr size_t kStreams = 4;

// Weights are cut into panels of two vectors' worth of outputs. A lane is an output, so sums never
// cross lanes. A panel's block of inputs is cut into slices:
//   floats     a slice for each input: [output] values
//   quantised  a slice for each word of four bytes: [output] words
// Byte j of word w is input 4w + j in 8 bits. In 4 bits its low half is input 8w + j and its high
// half 8w + 4 + j, so that a mask and a shift each give four consecutive inputs.
//
// Slices are dealt out in turn to the streams, each of which is [panel][block][slice]. A last
// stream is [panel][group], for each group of inputs that share a scale: [output] scales and then,
// if there are any, [output] zero points, as int8 distances from the middle code.
struct PanelFormat {
  size_t outputs;
  int bits;        // 0 for floats
  FloatType type;  // of the values, or of the scales
  bool has_zero_points;
  size_t slice_bytes;
  size_t run_bytes;      // of a block, in each stream of slices
  size_t scaling_bytes;  // of a group, in the last stream
  size_t groups;         // in a panel
  int group_shift;       // a group has 2^this inputs: half a block, or one or more
  size_t stream_bytes;   // from one stream to the next
};

// One token's block of inputs, rounded to int8. Tokens are grouped in tiles, and a tile is
// [block][token], the order in which a kernel reads it. The last tile may have fewer tokens.
struct ActivationBlock {
  int8_t codes[kBlock];
  float scale;
  // -8 times the codes' sum, in the kernels' own form of a partial sum. A dot product that starts
  // from it has the middle code, which is the usual zero point, already subtracted.
  int32_t seed;
};

// The thin matrices of an adapter are cut into ribbons of this many outputs, since padding a rank
// of 16 to a block would double their cost. A ribbon is [output] float scales, and then
// [input][output] values, which are floats or int8.
inline constexpr size_t kRibbon = 16;

enum class KvType { kFloat32, kFloat16, kInt8, kInt16 };

// Positions in a KV page. For each layer and KV head it holds keys as [value][position], so that
// lanes are positions when scoring, and then values as [position][value], padded to kBlock. In
// int8 and int16, a KvScales follows those. In int16, the two that one lane multiplies and adds are
// neighbours: keys are [pair of values][position][2], and values [pair of positions][value][2].
inline constexpr size_t kPageSize = 32;

struct KvScales {
  float keys[kPageSize];
  float values[kPageSize];
};

// A vector in int16 is scaled to a fixed Euclidean length, which bounds its dot products whatever
// its size. With these none leaves int32, and rounding loses about as much as in fp16.
inline constexpr float kKeyLength = 32767;  // and a query's
// And that of a span's weights, whose sum is then at most the root of kAttentionSpan times it.
inline constexpr float kValueLength = 13700;
// A head in int16 has an even size, up to this.
inline constexpr size_t kMaxInt16Head = 512;

// Attention is cut at multiples of this many positions, and the parts are merged in order. The cuts
// give idle threads work in decode, and being fixed they keep the result the same for any batch.
inline constexpr size_t kAttentionSpan = 128;
inline constexpr size_t kSpanPages = kAttentionSpan / kPageSize;

// Attention over some positions is their values weighted by 2^(score - greatest), with these.
struct SoftmaxTotals {
  float greatest;  // score
  float sum;       // of the weights
};

}  // namespace tokenmill::cpu
