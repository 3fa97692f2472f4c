#pragma once

#include <cstddef>
#include <cstdint>

#include "text/tokenizer/hashing.h"

namespace tokenmill::tokenizer {

// A flat hash table from pairs of non-negative integers. An absent pair has the value T{}.
template <class T>
class PairMap {
 public:
  // Holds up to `capacity` pairs. It stays at most half full, so a search takes about two probes.
  explicit PairMap(size_t capacity) : slots_(2 * capacity + 1), filter_(capacity + 1) {}

  T get(int32_t first, int32_t second) const {
    const uint64_t key = key_of(first, second);
    const uint32_t hash = hash_of(key);
    return filter_[filter_.first(hash)] & bit_of(hash) ? slots_[slot_of(key)].value : T{};
  }

  T& insert(int32_t first, int32_t second) {
    const uint64_t key = key_of(first, second);
    filter_[filter_.first(hash_of(key))] |= bit_of(hash_of(key));
    Slot& slot = slots_[slot_of(key)];
    slot.key = key;
    return slot.value;
  }

  void prefetch(int32_t first, int32_t second) const {
    slots_.prefetch(hash_of(key_of(first, second)));
  }

 private:
  static constexpr uint64_t kFree = ~uint64_t{0};

  struct Slot {
    uint64_t key = kFree;
    T value{};
  };

  static uint64_t key_of(uint32_t first, uint32_t second) { return uint64_t{first} << 32 | second; }

  static uint32_t hash_of(uint64_t key) { return key * kSpread >> 32; }

  static uint8_t bit_of(uint32_t hash) { return 1 << hash % 8; }

  size_t slot_of(uint64_t key) const {
    size_t i = slots_.first(hash_of(key));
    while (slots_[i].key != key && slots_[i].key != kFree) i = slots_.next(i);
    return i;
  }

  Table<Slot> slots_;
  // A bit for each pair that is present. Most searches are for absent ones, and at a 32nd of the
  // slots' size this stays in the cache to answer them.
  Table<uint8_t> filter_;
};

}  // namespace tokenmill::tokenizer
