#include "base/float_types.h"

#include <cstring>

namespace tokenmill {
namespace {

constexpr uint32_t kInfinity = 0x7F800000;
constexpr uint32_t kExponentBiasGap = (127 - 15) << 23;

template <class Narrow>
void widen_each(const std::byte* __restrict from, size_t count, float* __restrict to) {
  for (size_t i = 0; i < count; ++i) {
    Narrow value;
    std::memcpy(&value, from + i * sizeof value, sizeof value);
    to[i] = value.to_float();
  }
}

template <class Narrow>
void narrow_each(const float* __restrict from, size_t count, std::byte* __restrict to) {
  for (size_t i = 0; i < count; ++i) {
    const Narrow value = Narrow::from(from[i]);
    std::memcpy(to + i * sizeof value, &value, sizeof value);
  }
}

}  // namespace

std::string_view name_of(FloatType type) {
  if (type == FloatType::kFloat32) return "fp32";
  return type == FloatType::kFloat16 ? "fp16" : "bf16";
}

Float16 Float16::from(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = wide & 0x7FFFFFFF;
  uint32_t half = 0;
  if (magnitude >= std::bit_cast<uint32_t>(65536.0F)) {
    half = magnitude > kInfinity ? 0x7E00 : 0x7C00;
  } else if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
    // At 0.5 a float's last place is 2^-24, the subnormals' step, so the addition rounds for us.
    half = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7FF;
  } else {
    half = (magnitude - kExponentBiasGap + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  }
  return {static_cast<uint16_t>((wide >> 16 & 0x8000) | half)};
}

float Float16::to_float() const {
  const uint32_t magnitude = bits & 0x7FFFU;
  const uint32_t subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 2 : 1) * kExponentBiasGap;
  return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | (bits & 0x8000U) << 16);
}

void widen(FloatType type, const std::byte* from, size_t count, float* to) {
  if (type == FloatType::kFloat16) return widen_each<Float16>(from, count, to);
  if (type == FloatType::kBFloat16) return widen_each<BFloat16>(from, count, to);
  if (count > 0) std::memcpy(to, from, count * sizeof(float));
}

void narrow(FloatType type, const float* from, size_t count, std::byte* to) {
  if (type == FloatType::kFloat16) return narrow_each<Float16>(from, count, to);
  if (type == FloatType::kBFloat16) return narrow_each<BFloat16>(from, count, to);
  if (count > 0) std::memcpy(to, from, count * sizeof(float));
}

}  // namespace tokenmill
