#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tokenmill {

enum class FloatType { kFloat32, kFloat16, kBFloat16 };

constexpr size_t size_of(FloatType type) { return type == FloatType::kFloat32 ? 4 : 2; }

// "fp32", "fp16" or "bf16".
std::string_view name_of(FloatType type);

// Narrowing rounds to the nearest value, ties to even, as the processor's own instructions do.
struct Float16 {
  uint16_t bits;

  static Float16 from(float value);
  float to_float() const;
};

struct BFloat16 {
  uint16_t bits;

  static BFloat16 from(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    if ((wide & 0x7FFFFFFF) > 0x7F800000) return {static_cast<uint16_t>(wide >> 16 | 0x40)};
    return {static_cast<uint16_t>((wide + 0x7FFF + (wide >> 16 & 1)) >> 16)};
  }
  float to_float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

// Convert `count` values. The bytes need no alignment, since those in files have none.
void widen(FloatType type, const std::byte* from, size_t count, float* to);
void narrow(FloatType type, const float* from, size_t count, std::byte* to);

}  // namespace tokenmill
