#pragma once

#include <string>
#include <string_view>

// GPT-2's alphabet, which has a printable character for each byte: a space is "Ġ".
namespace tokenmill::tokenizer::byte_level {

// The spelling of `bytes`, which lies in `buffer`.
std::string_view spell(std::string_view bytes, std::string& buffer);

// Appends the bytes of a spelling. One with a character outside the alphabet stands for itself.
void append_bytes(std::string_view spelling, std::string& bytes);

}  // namespace tokenmill::tokenizer::byte_level
