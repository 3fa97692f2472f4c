#pragma once

#include "backends/cpu/kernels/simd.h"

namespace tokenmill::cpu::TOKENMILL_ISA {

// How far ahead a kernel asks for each stream. On Zen 3, half of this decodes up to 7% slower, and
// more gains nothing.
inline constexpr size_t kPrefetchBytes = 1024;
// For a kernel that does nothing but wait for memory. With AVX-512 on Zen 4, asking for more than
// L1 has room to wait for decodes a tenth slower.
inline constexpr size_t kNearPrefetchBytes = kLanes == 16 ? 512 : kPrefetchBytes;

// Walks the blocks of packed weights whose slices have `SliceBytes`, `Slices` to a block.
template <size_t Slices, size_t SliceBytes>
class BlockWalker {
 public:
  template <class Input>
  TOKENMILL_INLINE BlockWalker(const Product<Input>& product, size_t panel, size_t block)
      : run_(product.weights +
             ((product.first_panel + panel) * product.blocks + block) * kRunBytes),
        stream_bytes_(product.format.stream_bytes) {}

  TOKENMILL_INLINE const std::byte* slice(size_t index) const {
    return run_ + index % kStreams * stream_bytes_ + index / kStreams * SliceBytes;
  }

  // Asks for the block that is this far ahead, which may be in a later panel.
  TOKENMILL_INLINE void prefetch(size_t blocks) const {
    TOKENMILL_UNROLL
    for (size_t line = 0; line < kRunBytes; line += 64) {
      TOKENMILL_UNROLL
      for (size_t stream = 0; stream < kStreams; ++stream) {
        __builtin_prefetch(slice(stream) + line + blocks * kRunBytes);
      }
    }
  }

  TOKENMILL_INLINE void step() { run_ += kRunBytes; }

  // Steps, and keeps the streams coming.
  TOKENMILL_INLINE void advance(size_t ahead_bytes = kPrefetchBytes) {
    prefetch((ahead_bytes + kRunBytes - 1) / kRunBytes);
    step();
  }

 private:
  static constexpr size_t kRunBytes = Slices / kStreams * SliceBytes;

  const std::byte* run_;
  size_t stream_bytes_;
};

// A block of a quantised panel. `vector` is which of the panel's vectors of outputs.
template <int Bits>
class PackedBlock : public BlockWalker<Bits * kBlock / 32, kPanelVectors * sizeof(Words)> {
 public:
  template <class Input>
  TOKENMILL_INLINE PackedBlock(const Product<Input>& product, size_t panel, size_t block)
      : PackedBlock::BlockWalker(product, panel, block),
        scaling_bytes_(product.format.scaling_bytes),
        groups_(product.weights + kStreams * product.format.stream_bytes +
                (product.first_panel + panel) * product.format.groups * scaling_bytes_),
        first_input_(block * kBlock),
        group_shift_(product.format.group_shift),
        type_(product.format.type) {}

  // Scales are asked for `lead` blocks further still.
  TOKENMILL_INLINE void prefetch(size_t blocks, size_t lead) const {
    PackedBlock::BlockWalker::prefetch(blocks);
    __builtin_prefetch(scaling((blocks + lead) * kBlock));
  }

  TOKENMILL_INLINE void step() {
    PackedBlock::BlockWalker::step();
    first_input_ += kBlock;
  }

  TOKENMILL_INLINE void advance(size_t ahead_bytes = kPrefetchBytes) {
    PackedBlock::BlockWalker::advance(ahead_bytes);
    __builtin_prefetch(scaling(0) + ahead_bytes);
    first_input_ += kBlock;
  }

  // The codes of inputs 4 * quad to 4 * quad + 3, a byte each.
  TOKENMILL_INLINE Ints codes(size_t quad, size_t vector) const {
    const auto words = load<Words>(this->slice(quad * Bits / 8) + vector * sizeof(Words));
    if constexpr (Bits == 8) return Ints(words);
    return Ints(quad % 2 == 0 ? words & 0x0F0F0F0F : high_halves(words));
  }

  // One input's codes, a lane each.
  TOKENMILL_INLINE Ints code(size_t input, size_t vector) const {
    const size_t quad = input / 4;
    const auto words = load<Words>(this->slice(quad * Bits / 8) + vector * sizeof(Words));
    return Ints(words >> (input % 4 * 8 + (Bits == 4 ? quad % 2 * 4 : 0)) & ((1U << Bits) - 1));
  }

  // Of the group that has this input of the block.
  TOKENMILL_INLINE Floats scales(size_t vector, size_t input = 0) const {
    if (type_ == FloatType::kFloat32) return load<Floats>(scaling(input) + vector * kLanes * 4);
    const std::byte* first = scaling(input) + vector * kLanes * 2;
    return type_ == FloatType::kBFloat16 ? load_floats<BFloat16>(first)
                                         : load_floats<Float16>(first);
  }

  // As distances from the middle code, for formats that have them.
  TOKENMILL_INLINE Ints zero_points(size_t vector, size_t input = 0) const {
    const size_t scales = kPanelOutputs * (type_ == FloatType::kFloat32 ? 4 : 2);
    return load_int8(scaling(input) + scales + vector * kLanes);
  }

 private:
  TOKENMILL_INLINE const std::byte* scaling(size_t input) const {
    return groups_ + ((first_input_ + input) >> group_shift_) * scaling_bytes_;
  }

  size_t scaling_bytes_;
  const std::byte* groups_;
  size_t first_input_;
  int group_shift_;
  FloatType type_;
};

}  // namespace tokenmill::cpu::TOKENMILL_ISA
