#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tokenmill {

// Where in a text a grammar holds. With none of these tokens, that is all of it.
struct GrammarSpan {
  // The text is free up to this token and with it, and the grammar holds from there.
  std::optional<int32_t> opening_token = std::nullopt;
  // Follows a match, in place of EOS. The text is then free again, until the next opening token.
  // Without it the text cannot end before the grammar has matched.
  std::optional<int32_t> closing_token = std::nullopt;
  // Makes the free part optional: there is one only if the text starts with this token.
  std::optional<int32_t> preamble_token = std::nullopt;
};

// What generated text must match.
struct Guidance {
  std::string type;  // "json_schema", "regex" or "lark_grammar"
  std::string data;
  GrammarSpan span = {};
};

}  // namespace tokenmill
