#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenmill {

namespace tokenizer {
class Decoder;
}

// Text to ids and back, as a tokenizer.json describes. One serves many threads.
class Tokenizer {
 public:
  explicit Tokenizer(const std::filesystem::path& tokenizer_json);
  ~Tokenizer();

  // Special tokens that the text spells out are always recognised. `add_special_tokens` adds those
  // that the model wants around a text, such as BOS. Fails on invalid UTF-8.
  std::vector<int32_t> encode(std::string_view text, bool add_special_tokens) const;

  // No token or tag is spelled out where this stands for its "<". It ends in a noncharacter.
  static constexpr std::string_view kEscapedBracket = "<\uFDD0";
  // As `encode` without special tokens, where each kEscapedBracket is a "<" of ordinary text.
  std::vector<int32_t> encode_escaped(std::string_view text) const;

  // Always valid UTF-8: a broken or unfinished character gives U+FFFD, and an unknown id nothing.
  // A first token keeps its SentencePiece space, unless a skipped special token comes before it.
  std::string decode(std::span<const int32_t> ids, bool skip_special_tokens) const;

  // Takes the vocabulary's own spelling: "ĠHello", not " Hello".
  std::optional<int32_t> token_id(std::string_view spelling) const;

  // What a token adds in the middle of a text, which may be part of a character. Nothing for an
  // unknown id.
  std::string token_bytes(int32_t id) const;
  bool is_special(int32_t id) const;

 private:
  friend class StreamDecoder;
  struct Pipeline;

  tokenizer::Decoder new_decoder() const;
  void append_text(int32_t id, bool skip_special_tokens, tokenizer::Decoder& decoder,
                   std::string& text) const;

  std::unique_ptr<const Pipeline> pipeline_;
};

}  // namespace tokenmill
