#pragma once

#include <cstddef>
#include <string_view>

namespace tokenmill::tokenizer {

inline constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// Gives the end of a pattern's match at `start`, for a pattern that matches at every character.
using Splitter = size_t (*)(std::string_view text, size_t start);

// Plain code for one of the few patterns that most models use, or null. It is several times faster
// than a regular expression, and takes linear time.
Splitter find_splitter(std::string_view pattern);

}  // namespace tokenmill::tokenizer
