#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#include "base/os/virtual_memory.h"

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

// An array of plain values that is read at random. A large one lies on huge pages, without which
// most reads would miss the TLB.
template <class T>
class Table {
 public:
  explicit Table(size_t size)
      : memory_(size * sizeof(T), size * sizeof(T) >= kLargeBytes ? VirtualMemory::Pages::kHuge
                                                                  : VirtualMemory::Pages::kSmall),
        size_(size) {
    std::uninitialized_value_construct_n(memory_.data<T>(), size);
  }

  size_t size() const { return size_; }
  T& operator[](size_t index) { return memory_.data<T>()[index]; }
  const T& operator[](size_t index) const { return memory_.data<T>()[index]; }

  // Where a search for this hash starts, and where it goes next.
  size_t first(uint32_t hash) const { return hash * uint64_t{size_} >> 32; }
  size_t next(size_t index) const { return index + 1 == size_ ? 0 : index + 1; }
  void prefetch(uint32_t hash) const { __builtin_prefetch(&(*this)[first(hash)]); }

 private:
  static constexpr size_t kLargeBytes = size_t{1} << 20;

  VirtualMemory memory_;
  size_t size_;
};

}  // namespace tokenmill::tokenizer
