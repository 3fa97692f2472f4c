#pragma once

#include "backends/cpu/kernels/simd.h"

namespace tokenmill::cpu::TOKENMILL_ISA {

// How far ahead a kernel asks for each stream. Together that is some 2 KB on its way, which covers
// the latency of memory without filling the core's queue of misses.
inline constexpr size_t kPrefetchBytes = 512;

// Walks the blocks of packed weights whose slices have `SliceBytes`, `Slices` to a block.
template <size_t Slices, size_t SliceBytes>
class BlockWalker {
 public:
  template <class Input>
  TOKENMILL_INLINE BlockWalker(const Product<Input>& product, size_t panel, size_t block)
      : stream_bytes_(product.format.stream_bytes), scaling_bytes_(product.format.scaling_bytes) {
    const size_t index = (product.first_panel + panel) * product.blocks + block;
    run_ = product.weights + index * kRunBytes;
    scaling_ = product.weights + kStreams * stream_bytes_ + index * scaling_bytes_;
  }

  TOKENMILL_INLINE const std::byte* slice(size_t index) const {
    return run_ + index % kStreams * stream_bytes_ + index / kStreams * SliceBytes;
  }
  TOKENMILL_INLINE const std::byte* scaling() const { return scaling_; }

  TOKENMILL_INLINE void advance() {
    TOKENMILL_UNROLL
    for (size_t line = 0; line < kRunBytes; line += 64) {
      TOKENMILL_UNROLL
      for (size_t stream = 0; stream < kStreams; ++stream) {
        __builtin_prefetch(slice(stream) + line + kPrefetchBytes);
      }
    }
    __builtin_prefetch(scaling_ + kPrefetchBytes);
    run_ += kRunBytes;
    scaling_ += scaling_bytes_;
  }

 private:
  static constexpr size_t kRunBytes = Slices / kStreams * SliceBytes;

  const std::byte* run_;
  const std::byte* scaling_;
  size_t stream_bytes_;
  size_t scaling_bytes_;
};

// A block of a quantised panel. `vector` is which of the panel's vectors of outputs.
template <int Bits>
class PackedBlock : public BlockWalker<Bits * kBlock / 32, kPanelVectors * sizeof(Words)> {
 public:
  template <class Input>
  TOKENMILL_INLINE PackedBlock(const Product<Input>& product, size_t panel, size_t block)
      : PackedBlock::BlockWalker(product, panel, block), type_(product.format.type) {}

  // The codes of inputs 4 * quad to 4 * quad + 3, a byte each.
  TOKENMILL_INLINE Ints codes(size_t quad, size_t vector) const {
    const auto words = load<Words>(this->slice(quad * Bits / 8) + vector * sizeof(Words));
    return Ints(Bits == 4 ? words >> (quad % 2 * 4) & 0x0F0F0F0F : words);
  }

  TOKENMILL_INLINE Floats scales(size_t vector) const {
    if (type_ == FloatType::kFloat32) return load<Floats>(this->scaling() + vector * kLanes * 4);
    const std::byte* first = this->scaling() + vector * kLanes * 2;
    return type_ == FloatType::kBFloat16 ? load_floats<BFloat16>(first)
                                         : load_floats<Float16>(first);
  }

  // As distances from the middle code, for formats that have them.
  TOKENMILL_INLINE Ints zero_points(size_t vector) const {
    const size_t scales = kPanelOutputs * (type_ == FloatType::kFloat32 ? 4 : 2);
    return load_int8(this->scaling() + scales + vector * kLanes);
  }

 private:
  FloatType type_;
};

}  // namespace tokenmill::cpu::TOKENMILL_ISA
