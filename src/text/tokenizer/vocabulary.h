#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/field.h"
#include "text/tokenizer/hashing.h"

namespace tokenmill::tokenizer {

// Spellings and their ids, both ways, in three flat arrays.
class Vocabulary {
 public:
  // From an object of spellings and ids, or from an array of entries that each start with a
  // spelling. There a spelling may come twice, and is then found with its later id.
  explicit Vocabulary(const Field& tokens);

  size_t token_count() const { return token_count_; }
  size_t longest() const { return longest_; }
  // For models that try each size of token at each place in a word.
  void require_short_tokens() const;

  std::optional<int32_t> find(std::string_view spelling) const {
    const int32_t id = slots_[slot_of(spelling, hash_of(spelling))].id;
    return id == kFree ? std::nullopt : std::optional(id);
  }

  // Starts fetching what `find` will read for a few dozen spellings, so that their misses overlap.
  void prefetch(std::span<const std::string_view> spellings) const;

  // `user` says what needs the token, for the error.
  int32_t required(std::string_view spelling, std::string_view user) const;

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

  size_t slot_of(std::string_view text, uint32_t hash) const {
    for (size_t i = slots_.first(hash);; i = slots_.next(i)) {
      if (slots_[i].id == kFree || (slots_[i].hash == hash && spelling(slots_[i].id) == text)) {
        return i;
      }
    }
  }

  Slot store(std::string_view text, int32_t id);

  size_t token_count_;
  size_t longest_ = 0;
  std::string spellings_;
  std::vector<Extent> extents_;  // By id.
  Table<Slot> slots_;            // A hash table, at most half full.
};

// The tokens "<0x00>" to "<0xFF>", which spell characters that a vocabulary lacks.
class ByteTokens {
 public:
  ByteTokens() = default;
  explicit ByteTokens(const Vocabulary& vocabulary);

  static std::optional<char> byte_of(std::string_view spelling);

  bool has(unsigned char byte) const { return ids_[byte].has_value(); }
  // Appends a token for each byte. If one is missing, it appends none and returns false.
  bool append(std::string_view bytes, std::vector<int32_t>& ids) const;

 private:
  std::array<std::optional<int32_t>, 256> ids_;
};

}  // namespace tokenmill::tokenizer
