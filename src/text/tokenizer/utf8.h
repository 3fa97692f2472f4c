#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tokenmill::utf8 {

inline constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

struct Character {
  char32_t code;
  size_t size;
};

constexpr bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

// The character that starts at `position` of valid text.
constexpr Character at(std::string_view text, size_t position) {
  const char32_t lead = static_cast<unsigned char>(text[position]);
  if (lead < 0x80) return {lead, 1};
  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  char32_t code = lead & (0x7F >> size);
  for (size_t i = 1; i < size; ++i) code = code << 6 | (text[position + i] & 0x3F);
  return {code, size};
}

// The character that ends at `position` of valid text.
constexpr Character before(std::string_view text, size_t position) {
  --position;
  while (is_continuation(text[position])) --position;
  return at(text, position);
}

constexpr bool is_one_character(std::string_view text) {
  return !text.empty() && at(text, 0).size == text.size();
}

void append(char32_t code, std::string& text);

// How many bytes at the start are ASCII.
size_t ascii_size(std::string_view bytes);

// How many bytes at the start are whole, valid characters.
size_t valid_size(std::string_view bytes);

// What one U+FFFD stands for: a longest run that starts a character and then breaks off, as Unicode
// recommends, or each byte of it, as in SentencePiece.
enum class Repair { kByRun, kByByte };

// Appends `bytes` to `text`, with U+FFFD for what is broken. Returns the end that more bytes could
// still complete, which it leaves out.
std::string_view append_repaired(std::string_view bytes, std::string& text,
                                 Repair repair = Repair::kByRun);

}  // namespace tokenmill::utf8
