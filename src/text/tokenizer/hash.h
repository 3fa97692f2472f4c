#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tokenmill::tokenizer {

// 2^64 over the golden ratio. Multiplying by it spreads neighbouring keys evenly over the top bits.
inline constexpr uint64_t kSpread = 0x9E3779B97F4A7C15;

// For words of a few bytes, on which std::hash would take a third of the time of encoding.
inline uint32_t hash_of(std::string_view text) {
  const size_t size = text.size();
  const auto load = [&]<class T>(T value, size_t position) -> uint64_t {
    std::memcpy(&value, text.data() + position, sizeof value);
    return value;
  };
  const auto mix = [](uint64_t value) { return value * kSpread ^ value * kSpread >> 32; };
  // Loads that overlap cover any size without a loop over single bytes.
  uint64_t hash = size * kSpread;
  if (size >= 8) {
    for (size_t i = 0; i + 8 < size; i += 8) hash = mix(hash ^ load(uint64_t{}, i));
    hash ^= load(uint64_t{}, size - 8);
  } else if (size >= 4) {
    hash ^= load(uint32_t{}, 0) << 32 | load(uint32_t{}, size - 4);
  } else if (size > 0) {
    hash ^= load(uint8_t{}, 0) << 16 | load(uint8_t{}, size / 2) << 8 | load(uint8_t{}, size - 1);
  }
  return mix(hash) * kSpread >> 32;
}

}  // namespace tokenmill::tokenizer
