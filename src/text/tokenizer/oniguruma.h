#pragma once

#include <string>
#include <string_view>

namespace tokenmill::tokenizer {

// Hugging Face runs patterns on Oniguruma, and PCRE2 reads some of the same syntax in another way.
// This rewrites such parts, for PCRE2's UCP, MULTILINE and ALT_EXTENDED_CLASS options, and fails on
// those that it cannot. One difference stays: where case is ignored, Oniguruma also lets one
// character match several, as "ß" does "ss".
std::string oniguruma_to_pcre2(std::string_view pattern);

// A pattern that matches just this text.
std::string pattern_for_literal(std::string_view text);

}  // namespace tokenmill::tokenizer
