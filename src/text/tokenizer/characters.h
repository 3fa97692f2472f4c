#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "text/tokenizer/utf8.h"

// The classes of character that a tokenizer's steps tell apart, as Hugging Face draws them.
namespace tokenmill::tokenizer {

using Classes = uint16_t;

// Each character is in just one of these.
inline constexpr Classes kUpper = 1 << 0;  // Title case too.
inline constexpr Classes kLower = 1 << 1;
inline constexpr Classes kCaseless = 1 << 2;
inline constexpr Classes kMark = 1 << 3;
inline constexpr Classes kNumber = 1 << 4;
inline constexpr Classes kLineEnd = 1 << 5;  // CR and LF.
inline constexpr Classes kBlank = 1 << 6;    // All other whitespace.
inline constexpr Classes kOther = 1 << 7;

inline constexpr Classes kLetter = kUpper | kLower | kCaseless;
inline constexpr Classes kSpace = kLineEnd | kBlank;

inline constexpr Classes kWord = 1 << 8;
inline constexpr Classes kAccent = 1 << 9;        // What StripAccents removes.
inline constexpr Classes kBertAccent = 1 << 10;   // The nonspacing ones.
inline constexpr Classes kControl = 1 << 11;      // What BERT's cleaning removes.
inline constexpr Classes kPunctuation = 1 << 12;  // With all of ASCII's symbols.

inline constexpr auto kAsciiClasses = [] {
  std::array<Classes, 0x80> classes{};
  const auto set = [&](int first, int last, Classes value) {
    for (int code = first; code <= last; ++code) classes[code] = value;
  };
  set(0, 0x7F, kOther | kControl);
  set('!', '~', kOther | kPunctuation);
  set('0', '9', kNumber | kWord);
  set('A', 'Z', kUpper | kWord);
  set('a', 'z', kLower | kWord);
  set('\v', '\f', kBlank | kControl);
  classes['\t'] = classes[' '] = kBlank;
  classes['\n'] = classes['\r'] = kLineEnd;
  classes['_'] |= kWord;
  return classes;
}();

Classes classes_beyond_ascii(char32_t code);

inline Classes classes_of(char32_t code) {
  return code < kAsciiClasses.size() ? kAsciiClasses[code] : classes_beyond_ascii(code);
}

inline bool is_in(Classes wanted, char32_t code) { return (classes_of(code) & wanted) != 0; }

// The end of the run of `wanted` characters that starts at `position` of valid text.
inline size_t end_of_run(Classes wanted, std::string_view text, size_t position) {
  while (position < text.size()) {
    const auto [code, size] = utf8::at(text, position);
    if (!is_in(wanted, code)) break;
    position += size;
  }
  return position;
}

std::string_view without_trailing_spaces(std::string_view text);

}  // namespace tokenmill::tokenizer
