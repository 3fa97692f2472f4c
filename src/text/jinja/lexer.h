#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/value.h"

namespace tokenmill::jinja {

struct Token {
  enum Kind { kText, kName, kLiteral, kSymbol, kEnd };  // The marks around a tag are symbols too.

  Kind kind;
  size_t offset;
  std::string_view spelling;  // Points into the source.
  Value value = {};           // Of text or a literal.
};

// Jinja reads every line ending as "\n", and drops one at the end of the template.
std::string normalize_newlines(std::string_view source);

// The tokens of a normalized source, with `trim_blocks` and `lstrip_blocks` applied. The last is
// kEnd. On an error, `offset` is left where it was found.
std::vector<Token> tokenize(std::string_view source, size_t& offset);

}  // namespace tokenmill::jinja
