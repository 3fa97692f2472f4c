#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/field.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {

// Turns the spellings of one text's tokens back into that text, a token at a time. It remembers
// what came before, so each text takes a fresh copy.
class Decoder {
 public:
  struct Context {
    bool is_first = true;
    // SentencePiece puts a space before a text, and Hugging Face takes the first one off again. But
    // programs decode from the middle of a text, so we do that only after a skipped special token.
    bool strips_first_space = false;
    std::string unfinished;  // The first bytes of a character.
  };
  // Rewrites a token's text, which is valid UTF-8 before and after.
  using Step = std::function<void(std::string& piece, Context& context)>;

  explicit Decoder(const Field& field);

  // Appends the text that this token completes.
  void append(std::string_view spelling, std::string& text);
  void skip_special_token() { context_.strips_first_space |= context_.is_first; }
  // Appends U+FFFD for a character that is still unfinished.
  void finish(std::string& text);

  // What a token adds in the middle of a text, which may be part of a character.
  std::string bytes_of(std::string_view spelling);

 private:
  std::vector<Step> steps_;
  std::optional<utf8::Repair> repair_;  // if a step reads bytes
  Context context_;
  std::string piece_;
};

}  // namespace tokenmill::tokenizer
