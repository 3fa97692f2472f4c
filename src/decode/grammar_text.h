#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// What is done to a Lark grammar or a regular expression before XGrammar reads it.
namespace tokenmill {

class Tokenizer;

struct LarkParts {
  std::string grammar;  // with tokens as ids, and a @name in place of each %json
  std::vector<std::pair<std::string, std::string>> schemas;  // by name
};

// XGrammar's own %json would skip the keywords that it cannot enforce.
LarkParts split_lark(std::string_view text, const Tokenizer& tokenizer);

std::string lark_for_regex(std::string_view regex);
// A Lark string that matches just `text`.
std::string lark_literal(std::string_view text);

// Fails if it is too long, or its groups nest too deeply for a recursive parser.
void check_regex_limits(std::string_view regex);

}  // namespace tokenmill
