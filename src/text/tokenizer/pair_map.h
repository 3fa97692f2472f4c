#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "text/tokenizer/hash.h"

namespace tokenmill::tokenizer {

// A flat hash table from pairs of non-negative integers. An absent pair has the value T{}.
template <class T>
class PairMap {
 public:
  // Holds up to `capacity` pairs. It stays at most half full, so a search takes about two probes.
  explicit PairMap(size_t capacity)
      : slots_(std::bit_ceil(2 * capacity + 2)), shift_(64 - std::countr_zero(slots_.size())) {}

  const T& get(int32_t first, int32_t second) const {
    return slots_[slot_of(key_of(first, second))].value;
  }

  T& insert(int32_t first, int32_t second) {
    const uint64_t key = key_of(first, second);
    Slot& slot = slots_[slot_of(key)];
    slot.key = key;
    return slot.value;
  }

 private:
  static constexpr uint64_t kFree = ~uint64_t{0};

  struct Slot {
    uint64_t key = kFree;
    T value{};
  };

  static uint64_t key_of(uint32_t first, uint32_t second) { return uint64_t{first} << 32 | second; }

  size_t slot_of(uint64_t key) const {
    size_t i = key * kSpread >> shift_;
    while (slots_[i].key != key && slots_[i].key != kFree) i = (i + 1) & (slots_.size() - 1);
    return i;
  }

  std::vector<Slot> slots_;
  int shift_;
};

}  // namespace tokenmill::tokenizer
