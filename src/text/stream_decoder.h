#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "text/tokenizer.h"
#include "text/tokenizer/decoder.h"

namespace tokenmill {

// Decodes a token at a time. Each piece is valid UTF-8, and together they are what
// Tokenizer::decode gives, but for a last character that is still unfinished.
class StreamDecoder {
 public:
  explicit StreamDecoder(std::shared_ptr<const Tokenizer> tokenizer);

  // The text that `id` completes, which may be none. It is valid until the next call.
  const std::string& decode(int32_t id, bool skip_special_tokens);
  // U+FFFD for a character that the last tokens left unfinished, or else nothing.
  const std::string& finish();

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  tokenizer::Decoder decoder_;
  std::string piece_;
};

}  // namespace tokenmill
