#pragma once

#include "backends/cpu/kernels/simd.h"

namespace tokenmill::cpu::TOKENMILL_ISA {

// How far ahead of its reading a kernel asks for weights. A core must have this much on its way to
// cover the latency of memory, and the processor's own prefetcher stops at each 4 KB boundary.
inline constexpr size_t kPrefetchBytes = 2048;

TOKENMILL_INLINE void prefetch(const std::byte* start, size_t size) {
  TOKENMILL_UNROLL
  for (size_t offset = 0; offset < size; offset += 64) __builtin_prefetch(start + offset);
}

// Reads one block of a quantised panel. `vector` is which of the panel's vectors of outputs.
template <int Bits>
struct PackedBlock {
  static constexpr size_t kCodeBytes = kPanelOutputs * kBlock * Bits / 8;

  const std::byte* bytes;
  const PanelFormat& format;

  // The codes of inputs 4 * quad to 4 * quad + 3, a byte each.
  TOKENMILL_INLINE Ints codes(size_t quad, size_t vector) const {
    const size_t word = Bits == 4 ? quad / 2 : quad;
    const auto words = load<Words>(bytes + (word * kPanelVectors + vector) * sizeof(Words));
    return Ints(Bits == 4 ? words >> (quad % 2 * 4) & 0x0F0F0F0F : words);
  }

  TOKENMILL_INLINE Floats scales(size_t vector) const {
    const std::byte* first = bytes + kCodeBytes;
    if (format.type == FloatType::kFloat32) return load<Floats>(first + vector * kLanes * 4);
    first += vector * kLanes * 2;
    return format.type == FloatType::kBFloat16 ? load_floats<BFloat16>(first)
                                               : load_floats<Float16>(first);
  }

  // As distances from the middle code.
  TOKENMILL_INLINE Ints zero_points(size_t vector) const {
    if (!format.has_zero_points) return Ints{};
    return load_int8(bytes + format.zero_points_at + vector * kLanes);
  }

  // Covers the codes and the widest scales.
  TOKENMILL_INLINE void prefetch_ahead() const {
    prefetch(bytes + kPrefetchBytes, kCodeBytes + kPanelOutputs * 4);
  }
};

}  // namespace tokenmill::cpu::TOKENMILL_ISA
