// Quantised weights times int8 activations. For each output, block by block:
//   sum += (exact integer dot product) * (weights' scale * activations' scale)

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/packed_block.h"

namespace tokenmill::cpu::TOKENMILL_ISA {
namespace {

constexpr size_t kQuads = kBlock / 4;

// Narrow sums cannot take 8-bit codes, so those are multiplied as two planes of 4 bits, high first.
// The planes then use the registers of a tile's two vectors, and a panel takes two passes.
template <int Bits>
constexpr size_t kPlanes = Bits == 8 && kNarrowSums ? 2 : 1;

// Where codes must be int8, flipping the top bit of 8 subtracts the middle code, with no seed.
template <int Bits>
constexpr bool kFlipped = Bits == 8 && kSignedCodes;

// What one pass multiplies by: two operands for each quad of inputs.
template <int Bits>
struct PackedOperands {
  PackedBlock<Bits> block;
  size_t pass;

  TOKENMILL_INLINE Ints codes(size_t quad, size_t operand) const {
    if constexpr (kFlipped<Bits>) return Ints(Words(block.codes(quad, operand)) ^ 0x80808080);
    if constexpr (kPlanes<Bits> == 1) return block.codes(quad, operand);
    return Ints(Words(block.codes(quad, pass)) >> (operand == 0 ? 4 : 0) & 0x0F0F0F0F);
  }
  TOKENMILL_INLINE Floats scales(size_t vector) const { return block.scales(pass + vector); }
  TOKENMILL_INLINE Floats zero_points(size_t vector) const {
    return to_floats(block.zero_points(pass + vector));
  }
  TOKENMILL_INLINE void advance() { block.advance(); }
};

struct UnpackedBlock {
  Ints codes[kQuads][2];
  Floats scales[2];
  Floats zero_points[2];
};

// Blocks unpacked at a time: 20 KB, which stays in L1 while the tokens stream past.
constexpr size_t kUnpackedBlocks = 20 * 1024 / sizeof(UnpackedBlock);

struct UnpackedOperands {
  const UnpackedBlock* block;

  TOKENMILL_INLINE Ints codes(size_t quad, size_t operand) const {
    return block->codes[quad][operand];
  }
  TOKENMILL_INLINE Floats scales(size_t vector) const { return block->scales[vector]; }
  TOKENMILL_INLINE Floats zero_points(size_t vector) const { return block->zero_points[vector]; }
  TOKENMILL_INLINE void advance() { ++block; }
};

template <int Bits, bool ZeroPoints>
void unpack(PackedOperands<Bits> packed, size_t blocks, UnpackedBlock* out) {
  for (; blocks > 0; --blocks, ++out, packed.advance()) {
    TOKENMILL_UNROLL
    for (size_t quad = 0; quad < kQuads; ++quad) {
      out->codes[quad][0] = packed.codes(quad, 0);
      out->codes[quad][1] = packed.codes(quad, 1);
    }
    for (size_t vector = 0; vector < 2 / kPlanes<Bits>; ++vector) {
      out->scales[vector] = packed.scales(vector);
      if constexpr (ZeroPoints) out->zero_points[vector] = packed.zero_points(vector);
    }
  }
}

struct Tile {
  const ActivationBlock* inputs;
  size_t blocks;
  float* sums;
  size_t sums_stride;
};

// Adds some blocks' products to a tile's sums. Those stay in memory, as the integer sums of the
// current block need every register.
template <int Bits, bool ZeroPoints, size_t Tokens, class Operands>
[[gnu::noinline]] void multiply_tile(Operands weights, Tile tile) {
  constexpr bool kSplit = kPlanes<Bits> == 2;
  // The middle 8-bit code is 16 times the middle 4-bit one, or that in the high plane.
  constexpr int kSeeds = kFlipped<Bits> ? 0 : (Bits == 8 && !kSplit ? 16 : 1);
  const ActivationBlock* inputs = tile.inputs;
  for (size_t block = 0; block < tile.blocks; ++block, inputs += Tokens, weights.advance()) {
    Ints dots[Tokens][2];
    TOKENMILL_UNROLL
    for (size_t token = 0; token < Tokens; ++token) {
      dots[token][0] = splat(inputs[token].seed) * kSeeds;
      dots[token][1] = kSplit ? Ints{} : dots[token][0];
    }
    TOKENMILL_UNROLL
    for (size_t quad = 0; quad < kQuads; ++quad) {
      const Ints codes[2] = {weights.codes(quad, 0), weights.codes(quad, 1)};
      TOKENMILL_UNROLL
      for (size_t token = 0; token < Tokens; ++token) {
        const auto four = load_quad(inputs[token].codes, quad);
        dots[token][0] = dot_add(dots[token][0], codes[0], four);
        dots[token][1] = dot_add(dots[token][1], codes[1], four);
      }
    }
    TOKENMILL_UNROLL
    for (size_t token = 0; token < Tokens; ++token) {
      TOKENMILL_UNROLL
      for (size_t vector = 0; vector < (kSplit ? 1 : 2); ++vector) {
        Floats dot = to_floats(kSplit ? dot_total(dots[token][0], 16) + dot_total(dots[token][1], 1)
                                      : dot_total(dots[token][vector], 1));
        if constexpr (ZeroPoints) {  // still exact: every term is an integer below 2^24
          const Floats minus_sum = to_floats(dot_total(splat(inputs[token].seed), 1) >> 3);
          dot = multiply_add(weights.zero_points(vector), minus_sum, dot);
        }
        float* sum = tile.sums + token * tile.sums_stride + vector * kLanes;
        const Floats scale = weights.scales(vector) * inputs[token].scale;
        store(sum, multiply_add(dot, scale, load<Floats>(sum)));
      }
    }
  }
}

template <int Bits, bool ZeroPoints>
void multiply_pass(const Product<ActivationBlock>& product, size_t panel, size_t pass) {
  const size_t stride = product.panels * kPanelOutputs;
  float* const sums = product.sums + panel * kPanelOutputs + pass * kLanes;
  const auto packed_from = [&](size_t block) {
    return PackedOperands<Bits>{{product, panel, block}, kPlanes<Bits> == 1 ? 0 : pass};
  };

  if (product.few_tokens) {
    for (size_t token = 0; token < product.tokens; token += kSmallTileTokens) {
      with_constant<kSmallTileTokens>(product.tokens - token, [&](auto tokens) {
        const ActivationBlock* inputs = product.inputs + token * product.blocks;
        multiply_tile<Bits, ZeroPoints, tokens>(
            packed_from(0), {inputs, product.blocks, sums + token * stride, stride});
      });
    }
    return;
  }
  UnpackedBlock unpacked[kUnpackedBlocks];
  for (size_t first = 0; first < product.blocks; first += kUnpackedBlocks) {
    const size_t blocks = least(kUnpackedBlocks, product.blocks - first);
    unpack<Bits, ZeroPoints>(packed_from(first), blocks, unpacked);
    for (size_t token = 0; token < product.tokens; token += kTileTokens) {
      with_constant<kTileTokens>(product.tokens - token, [&](auto tokens) {
        const ActivationBlock* inputs = product.inputs + token * product.blocks + first * tokens;
        multiply_tile<Bits, ZeroPoints, tokens>(UnpackedOperands{unpacked},
                                                {inputs, blocks, sums + token * stride, stride});
      });
    }
  }
}

template <int Bits>
void multiply(const Product<ActivationBlock>& product) {
  const auto multiply_one_pass =
      product.format.has_zero_points ? multiply_pass<Bits, true> : multiply_pass<Bits, false>;
  for (size_t panel = 0; panel < product.panels; ++panel) {
    for (size_t pass = 0; pass < kPlanes<Bits>; ++pass) multiply_one_pass(product, panel, pass);
  }
}

}  // namespace

void multiply_int8(const Product<ActivationBlock>& product) {
  std::memset(product.sums, 0, product.tokens * product.panels * kPanelOutputs * sizeof(float));
  product.format.bits == 4 ? multiply<4>(product) : multiply<8>(product);
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
