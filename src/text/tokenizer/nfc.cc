#include "text/tokenizer/nfc.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

// Earlier characters are in NFC, and combine with nothing before them.
constexpr char32_t kFirstMark = 0x300;
constexpr unsigned char kFirstMarkLead = 0xCC;

// Ranges that hold the marks and composites of Unicode 10 to 17, and none from before.
constexpr std::pair<char32_t, char32_t> kAfterUnicode9[] = {
    {0x7FD, 0x7FD},     {0x897, 0x89F},     {0x8CA, 0x8D3},     {0x9FE, 0x9FE},
    {0xC3C, 0xC3C},     {0xD3B, 0xD3C},     {0xEBA, 0xEBA},     {0x1715, 0x1715},
    {0x1ABF, 0x1AFF},   {0x1DF6, 0x1DFA},   {0xA82C, 0xA82C},   {0x105C0, 0x105FF},
    {0x10D00, 0x10FFF}, {0x11070, 0x11070}, {0x1133B, 0x1133B}, {0x11380, 0x113FF},
    {0x1145E, 0x1145E}, {0x11800, 0x11BFF}, {0x11D00, 0x11FFF}, {0x16100, 0x1613F},
    {0x16D40, 0x16D7F}, {0x16FF0, 0x16FF1}, {0x1E08F, 0x1E7FF},
};

bool is_too_new(char32_t code) {
  const auto* range =
      std::ranges::lower_bound(kAfterUnicode9, code, {}, &std::pair<char32_t, char32_t>::second);
  return range != std::end(kAfterUnicode9) && range->first <= code;
}

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

void append_decomposed(char32_t code, Codes& codes) {
  std::array<utf8proc_int32_t, 4> parts{};  // The longest canonical decomposition.
  const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(),
                                             parts.size(), UTF8PROC_DECOMPOSE, nullptr);
  codes.insert(codes.end(), parts.begin(), parts.begin() + count);
}

// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_marks(Codes& codes) {
  for (auto first = codes.begin(); first != codes.end();) {
    first = std::find_if(first, codes.end(), combining_class);
    const auto last = std::find_if_not(first, codes.end(), combining_class);
    if (!std::ranges::is_sorted(first, last, {}, combining_class)) {
      std::ranges::stable_sort(first, last, {}, combining_class);
    }
    first = last;
  }
}

void flush_composed(Codes& codes, std::string& text) {
  order_marks(codes);
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes),
                                        utf8proc_option_t(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
  for (const utf8proc_int32_t code : codes) utf8::append(code, text);
  codes.clear();
}

}  // namespace

std::string to_nfc(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  Codes codes;
  while (true) {
    const auto found =
        std::ranges::find_if(text, [](unsigned char c) { return c >= kFirstMarkLead; });
    if (found == text.end()) break;
    // A run that may change: the character before this one, and all up to the next early one.
    size_t i = found - text.begin();
    if (i > 0) i -= utf8::before(text, i).size;
    result += text.substr(0, i);
    do {
      const auto [code, size] = utf8::at(text, i);
      if (is_too_new(code)) {
        flush_composed(codes, result);
        utf8::append(code, result);
      } else {
        append_decomposed(code, codes);
      }
      i += size;
    } while (i < text.size() && utf8::at(text, i).code >= kFirstMark);
    flush_composed(codes, result);
    text.remove_prefix(i);
  }
  result += text;
  return result;
}

}  // namespace tokenmill::tokenizer
