// Quantised weights times int8 activations. For each output, block by block:
//   sum += ((exact integer dot product) * weights' scale) * activations' scale

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/float_tile.h"
#include "backends/cpu/kernels/packed_block.h"

namespace tokenmill::cpu::TOKENMILL_ISA {
namespace {

constexpr size_t kQuads = kBlock / 4;

using Halves = int16_t __attribute__((vector_size(sizeof(Ints))));
using PartialSums = std::conditional_t<kNarrowSums, Halves, Ints>;

// A small number in each of a lane's partial sums.
TOKENMILL_INLINE Ints in_each_sum(Ints values) {
  return kNarrowSums ? Ints(Words(values) << 16) | (values & 0xFFFF) : values;
}

// A pass over a block multiplies by two operands, which are usually the panel's two vectors. Narrow
// sums cannot take 8-bit codes, so there each vector has a pass, whose operands are its high and
// its low 4 bits.
template <int Bits>
constexpr size_t kPasses = Bits == 8 && kNarrowSums ? 2 : 1;

// Where codes must be int8, flipping the top bit of 8 subtracts the middle code.
template <int Bits>
constexpr bool kFlipped = Bits == 8 && kSignedCodes;

template <int Bits>
constexpr int kMiddleCode = kFlipped<Bits> ? 0 : 1 << (Bits - 1);

template <int Bits>
struct PackedOperands : PackedBlock<Bits> {
  using PackedBlock<Bits>::PackedBlock;

  TOKENMILL_INLINE Ints codes(size_t pass, size_t quad, size_t operand) const {
    const auto bytes = Words(PackedBlock<Bits>::codes(quad, vector_of(pass, operand)));
    return part_of(kFlipped<Bits> ? bytes ^ 0x80808080 : bytes, operand);
  }
  TOKENMILL_INLINE Ints zero_points(size_t pass, size_t operand) const {
    const Ints distances = PackedBlock<Bits>::zero_points(vector_of(pass, operand));
    return in_each_sum(part_of(Words(distances + kMiddleCode<Bits>), operand));
  }

  TOKENMILL_INLINE static size_t vector_of(size_t pass, size_t operand) {
    return kPasses<Bits> == 1 ? operand : pass;
  }
  TOKENMILL_INLINE static Ints part_of(Words bytes, size_t operand) {
    return Ints(kPasses<Bits> == 1 ? bytes : bytes >> (operand == 0 ? 4 : 0) & 0x0F0F0F0F);
  }
};

// Widening a narrow sum multiplies it by an int16 for free. So where an output's scales are all
// such multiples of one power of two, as those of 8 significant bits tend to be, the tile works in
// that unit and skips a multiplication: 5% of its time. Powers of two change no rounding.
struct Units {
  Floats of[kPanelVectors];
  Floats reciprocals[kPanelVectors];

  // Returns whether every scale is a multiple.
  template <int Bits>
  bool choose(const PackedBlock<Bits>& panel, size_t blocks) {
    Ints misfits{};
    for (size_t vector = 0; vector < kPanelVectors; ++vector) {
      Ints exponents = Ints(splat(0x1p-60F));  // for an output of zeros
      for (size_t block = 0; block < blocks; ++block) {
        exponents = greater(exponents, Ints(panel.scales(vector, block * kBlock)) & 0x7F800000);
      }
      of[vector] = Floats(exponents) * 0x1p-14F;
      reciprocals[vector] = 1.0F / of[vector];
      for (size_t block = 0; block < blocks; ++block) {
        const Floats multiple = panel.scales(vector, block * kBlock) * reciprocals[vector];
        misfits |= multiple + kRounder - kRounder != multiple;
      }
    }
    return sum_of_lanes(misfits) == 0;
  }

  TOKENMILL_INLINE Ints multiples(Floats scales, size_t vector) const {
    return in_each_sum(__builtin_convertvector(scales * reciprocals[vector], Ints));
  }
};

// Its scales are Floats, or Ints that are multiples of Units.
template <int Bits, class Scales>
struct UnpackedBlock {
  static constexpr bool kInUnits = std::is_same_v<Scales, Ints>;

  Ints codes[kPasses<Bits>][kQuads][2];
  Scales scales[kPanelVectors];
  Ints zero_points[kPasses<Bits>][2];

  TOKENMILL_INLINE void read(const PackedOperands<Bits>& packed, bool has_zero_points,
                             const Units& units) {
    TOKENMILL_UNROLL
    for (size_t i = 0; i < kPasses<Bits> * kQuads * 2; ++i) {
      const size_t pass = i / 2 / kQuads;
      codes[pass][i / 2 % kQuads][i % 2] = packed.codes(pass, i / 2 % kQuads, i % 2);
    }
    TOKENMILL_UNROLL
    for (size_t vector = 0; vector < kPanelVectors; ++vector) {
      if constexpr (kInUnits) {
        scales[vector] = units.multiples(packed.scales(vector), vector);
      } else {
        scales[vector] = packed.scales(vector);
      }
    }
    for (size_t i = 0; has_zero_points && i < kPasses<Bits> * 2; ++i) {
      zero_points[i / 2][i % 2] = packed.zero_points(i / 2, i % 2);
    }
  }
};

template <class Block>
struct UnpackedOperands {
  const Block* block;

  TOKENMILL_INLINE Ints codes(size_t pass, size_t quad, size_t operand) const {
    return block->codes[pass][quad][operand];
  }
  TOKENMILL_INLINE Ints zero_points(size_t pass, size_t operand) const {
    return block->zero_points[pass][operand];
  }
  TOKENMILL_INLINE auto scales(size_t vector) const { return block->scales[vector]; }
  TOKENMILL_INLINE void advance(size_t /*ahead_bytes*/) { ++block; }
};

struct Tile {
  const ActivationBlock* inputs;
  size_t blocks;
  bool has_zero_points;
  float* sums;
  size_t sums_stride;
};

// Each dot product starts from minus its zero point times the inputs' sum.
template <int Bits, size_t Tokens, class Operands>
TOKENMILL_INLINE void seed(Ints (&dots)[Tokens][2], const Operands& weights, size_t pass,
                           const ActivationBlock* inputs, bool has_zero_points) {
  Ints eights[Tokens];
  TOKENMILL_UNROLL
  for (size_t token = 0; token < Tokens; ++token) eights[token] = opaque(splat(inputs[token].seed));
  if (has_zero_points) [[unlikely]] {
    const Ints zero_points[2] = {weights.zero_points(pass, 0), weights.zero_points(pass, 1)};
    TOKENMILL_UNROLL
    for (size_t token = 0; token < Tokens; ++token) {
      const PartialSums minus_sum = PartialSums(eights[token]) >> 3;
      dots[token][0] = Ints(minus_sum * PartialSums(zero_points[0]));
      dots[token][1] = Ints(minus_sum * PartialSums(zero_points[1]));
    }
    return;
  }
  TOKENMILL_UNROLL
  for (size_t token = 0; token < Tokens; ++token) {
    // The halves of the middle 8-bit code are 8 and 0.
    dots[token][0] = kPasses<Bits> == 2 ? eights[token] : eights[token] * (kMiddleCode<Bits> / 8);
    dots[token][1] = kPasses<Bits> == 2 ? Ints{} : dots[token][0];
  }
}

template <int Bits, class Scales>
TOKENMILL_INLINE Floats scaled(const Ints (&dots)[2], size_t operand, Scales scales) {
  if constexpr (std::is_same_v<Scales, Ints>) {
    return to_floats(dot_total(dots[operand], scales));
  } else if constexpr (kPasses<Bits> == 2) {
    return to_floats(dot_total(dots[0], 16) + dot_total(dots[1], 1)) * scales;
  } else {
    return to_floats(dot_total(dots[operand], 1)) * scales;
  }
}

// Adds some blocks' products to a tile's sums. Those stay in memory unless there are registers for
// them, beside the integer sums of the current block and some 8 operands.
template <int Bits, size_t Tokens, class Operands>
[[gnu::noinline]] void multiply_tile(Operands weights, Tile tile) {
  constexpr size_t kPassVectors = kPanelVectors / kPasses<Bits>;
  constexpr bool kHeld = !kNarrowSums && 4 * Tokens + 8 <= kRegisters;
  constexpr size_t kAhead = Tokens <= 2 ? kNearPrefetchBytes : kPrefetchBytes;
  FloatTile<Tokens, kPanelVectors> held;
  if constexpr (kHeld) held.read(tile.sums, tile.sums_stride);
  const ActivationBlock* inputs = tile.inputs;
  for (size_t block = 0; block < tile.blocks; ++block, inputs += Tokens, weights.advance(kAhead)) {
    for (size_t pass = 0; pass < kPasses<Bits>; ++pass) {
      Ints dots[Tokens][2];
      seed<Bits>(dots, weights, pass, inputs, tile.has_zero_points);
      TOKENMILL_UNROLL
      for (size_t quad = 0; quad < kQuads; ++quad) {
        const Ints codes[2] = {weights.codes(pass, quad, 0), weights.codes(pass, quad, 1)};
        TOKENMILL_UNROLL
        for (size_t token = 0; token < Tokens; ++token) {
          dot_add(dots[token], codes, load_quad(inputs[token].codes, quad));
        }
      }
      const decltype(weights.scales(0)) scales[2] = {weights.scales(pass),
                                                     weights.scales(pass + kPassVectors - 1)};
      TOKENMILL_UNROLL
      for (size_t token = 0; token < Tokens; ++token) {
        const Floats input_scale = splat(inputs[token].scale);
        TOKENMILL_UNROLL
        for (size_t vector = 0; vector < kPassVectors; ++vector) {
          const Floats dot = scaled<Bits>(dots[token], vector, scales[vector]);
          if constexpr (kHeld) {
            held.sums[token][vector] = multiply_add(dot, input_scale, held.sums[token][vector]);
          } else {
            float* sum = tile.sums + token * tile.sums_stride + (pass + vector) * kLanes;
            store(sum, multiply_add(dot, input_scale, load<Floats>(sum)));
          }
        }
      }
    }
  }
  if constexpr (kHeld) held.write(tile.sums, tile.sums_stride);
}

// Calls change(vector of sums, which of the panel's it is) for some tokens.
template <class Change>
TOKENMILL_INLINE void change_sums(const Tile& tile, size_t tokens, const Change& change) {
  for (size_t token = 0; token < tokens; ++token) {
    TOKENMILL_UNROLL
    for (size_t vector = 0; vector < kPanelVectors; ++vector) {
      float* sums = tile.sums + token * tile.sums_stride + vector * kLanes;
      store(sums, change(load<Floats>(sums), vector));
    }
  }
}

// Runs one tile over some blocks of a panel, from `first_block`.
template <int Bits, class Operands>
TOKENMILL_INLINE Tile run_tile(const Product<ActivationBlock>& product, size_t panel, size_t token,
                               size_t first_block, size_t blocks, const Operands& weights) {
  const size_t tokens = least(kTileTokens, product.tokens - token);
  const size_t stride = product.panels * kPanelOutputs;
  const Tile tile{product.inputs + token * product.blocks + first_block * tokens, blocks,
                  product.format.has_zero_points,
                  product.sums + token * stride + panel * kPanelOutputs, stride};
  if (first_block == 0) change_sums(tile, tokens, [](Floats, size_t) { return Floats{}; });
  with_constant<kTileTokens>(tokens,
                             [&](auto count) { multiply_tile<Bits, count>(weights, tile); });
  return tile;
}

// For many tiles, a panel is unpacked a chunk at a time. The next chunk is asked for a few
// blocks before each tile, so that memory and arithmetic overlap.
template <int Bits, class Scales>
void multiply_unpacked(const Product<ActivationBlock>& product, size_t panel, const Units& units) {
  using Block = UnpackedBlock<Bits, Scales>;
  // 20 KB stay in L1 while the tokens stream past.
  constexpr size_t kMostBlocks = 20 * 1024 / sizeof(Block);
  // Asking for more at once would fill the core's queue of misses, and so wait for them.
  constexpr size_t kMostBlocksAtOnce = 4;
  const size_t tiles = (product.tokens + kTileTokens - 1) / kTileTokens;
  const size_t most = least(kMostBlocks, tiles * kMostBlocksAtOnce);
  Block unpacked[kMostBlocks];
  PackedOperands<Bits> packed(product, panel, 0);
  for (size_t first = 0, chunks = (product.blocks + most - 1) / most; chunks > 0; --chunks) {
    const size_t blocks = (product.blocks - first) / chunks;
    for (size_t block = 0; block < blocks; ++block, packed.step()) {
      unpacked[block].read(packed, product.format.has_zero_points, units);
    }
    const size_t blocks_at_once = (blocks + tiles - 1) / tiles;
    for (size_t token = 0, asked = 0; token < product.tokens; token += kTileTokens) {
      for (const size_t end = least(blocks, asked + blocks_at_once); asked < end; ++asked) {
        packed.prefetch(asked, product.blocks);
      }
      const Tile tile =
          run_tile<Bits>(product, panel, token, first, blocks, UnpackedOperands<Block>{unpacked});
      if (Block::kInUnits && chunks == 1) {
        change_sums(tile, least(kTileTokens, product.tokens - token),
                    [&](Floats sums, size_t vector) { return sums * units.of[vector]; });
      }
    }
    first += blocks;
  }
}

template <int Bits>
void multiply_panel(const Product<ActivationBlock>& product, size_t panel) {
  const PackedOperands<Bits> packed(product, panel, 0);
  // For two tiles, unpacking in registers twice costs less than once by way of memory.
  if (product.tokens <= 2 * kTileTokens) {
    for (size_t token = 0; token < product.tokens; token += kTileTokens) {
      run_tile<Bits>(product, panel, token, 0, product.blocks, packed);
    }
    return;
  }
  Units units;
  if constexpr (Bits == 4 && kNarrowSums) {
    // Fewer would not repay reading the scales twice more.
    constexpr size_t kLeastTokens = 32;
    if (product.tokens >= kLeastTokens && units.choose(packed, product.blocks)) {
      return multiply_unpacked<Bits, Ints>(product, panel, units);
    }
  }
  multiply_unpacked<Bits, Floats>(product, panel, units);
}

}  // namespace

void multiply_int8(const Product<ActivationBlock>& product) {
  for (size_t panel = 0; panel < product.panels; ++panel) {
    product.format.bits == 4 ? multiply_panel<4>(product, panel)
                             : multiply_panel<8>(product, panel);
  }
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
