#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/tokenizer/components.h"
#include "text/tokenizer/pair_map.h"

namespace tokenmill::tokenizer {

// A token that is picked out of the text before the model sees it.
struct AddedToken {
  int32_t id;
  std::string text;  // Normalized, if the token is.
  bool special;      // Decoding may skip it.
  bool normalized;   // Looked for in the normalized text, and not the raw.
  bool single_word;  // Not recognised next to a word character.
  bool strips_left;  // Swallows the whitespace on that side.
  bool strips_right;
};

// Finds tokens in a text: the leftmost first, and the longest of those.
class TokenFinder {
 public:
  explicit TokenFinder(const std::vector<const AddedToken*>& tokens = {});

  // Appends the ids of the tokens in `text`, and passes on what lies between them, all in order.
  void split(std::string_view text, bool opens, std::vector<int32_t>& ids,
             const TextSink& between) const;

 private:
  size_t next_candidate(std::string_view text, size_t from) const;
  const AddedToken* longest_at_start(std::string_view text) const;

  // A trie, whose root is node 0.
  PairMap<int32_t> children_;                 // By node and byte.
  std::vector<const AddedToken*> ends_here_;  // By node.
  std::string_view shared_start_;             // Of all the tokens, such as "<|".
  std::array<bool, 256> is_first_byte_{};
};

class AddedTokens {
 public:
  AddedTokens(const Field& list, const Vocabulary& vocabulary, const Normalizers& normalizers);
  AddedTokens(const AddedTokens&) = delete;
  AddedTokens& operator=(const AddedTokens&) = delete;

  std::optional<int32_t> find(std::string_view content) const;
  const AddedToken* with_id(int32_t id) const;

  const TokenFinder& in_raw_text() const { return raw_; }
  const TokenFinder& in_normalized_text() const { return normalized_; }

 private:
  std::map<std::string, int32_t, std::less<>> ids_;
  std::unordered_map<int32_t, AddedToken> tokens_;
  TokenFinder raw_;
  TokenFinder normalized_;
};

}  // namespace tokenmill::tokenizer
