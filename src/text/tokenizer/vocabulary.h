#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/field.h"

namespace tokenmill::tokenizer {

// Spellings and their ids, both ways, in three flat arrays.
class Vocabulary {
 public:
  // From an object of spellings and ids.
  explicit Vocabulary(const Field& tokens);

  size_t token_count() const { return token_count_; }
  // One past the largest id. It exceeds the count if ids were skipped.
  size_t id_count() const { return extents_.size(); }

  std::optional<int32_t> find(std::string_view spelling) const {
    const int32_t id = slots_[slot_of(spelling, hash_of(spelling))].id;
    return id == kFree ? std::nullopt : std::optional(id);
  }

  // Empty for an unknown id.
  std::string_view spelling(int32_t id) const {
    if (static_cast<size_t>(id) >= extents_.size()) return {};
    return {spellings_.data() + extents_[id].offset, extents_[id].size};
  }

 private:
  static constexpr int32_t kFree = -1;

  struct Extent {
    uint32_t offset = 0;
    uint32_t size = 0;
  };
  struct Slot {
    uint32_t hash = 0;
    int32_t id = kFree;
  };

  static uint32_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

  size_t slot_of(std::string_view text, uint32_t hash) const {
    for (size_t i = hash;; ++i) {
      i &= slots_.size() - 1;
      if (slots_[i].id == kFree || (slots_[i].hash == hash && spelling(slots_[i].id) == text)) {
        return i;
      }
    }
  }

  void add(std::string_view text, int32_t id);

  size_t token_count_;
  std::string spellings_;
  std::vector<Extent> extents_;  // By id.
  std::vector<Slot> slots_;      // A hash table, at most half full.
};

}  // namespace tokenmill::tokenizer
