#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokenmill::tokenizer {

// SentencePiece's normalization rules: a double-array trie of texts, and what replaces each.
class PrecompiledMap {
 public:
  explicit PrecompiledMap(std::string_view base64);

  void append_normalized(std::string_view text, std::string& result) const;

 private:
  // That of the shortest key that `text` starts with.
  std::optional<std::string_view> replacement(std::string_view text) const;
  void append_grapheme(std::string_view grapheme, std::string& result) const;

  std::vector<uint32_t> units_;
  std::string replacements_;  // Each ends with a NUL.
  std::array<bool, 256> is_plain_ascii_{};
};

}  // namespace tokenmill::tokenizer
