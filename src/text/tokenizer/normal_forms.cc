#include "text/tokenizer/normal_forms.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

struct Rules {
  utf8proc_option_t decomposition;
  bool composes;
  // Earlier characters are in this form, and combine with nothing before them.
  char32_t first_unstable;
};

constexpr auto kCompatibility =
    static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT);

// In the order of NormalForm.
constexpr Rules kRules[] = {
    {UTF8PROC_DECOMPOSE, true, 0x300},
    {UTF8PROC_DECOMPOSE, false, 0xC0},
    {kCompatibility, true, 0x80},
    {kCompatibility, false, 0x80},
};

// Ranges that hold the marks and composites of Unicode 10 to 17, and none from before.
constexpr std::pair<char32_t, char32_t> kAfterUnicode9[] = {
    {0x7FD, 0x7FD},     {0x897, 0x89F},     {0x8CA, 0x8D3},     {0x9FE, 0x9FE},
    {0xC3C, 0xC3C},     {0xD3B, 0xD3C},     {0xEBA, 0xEBA},     {0x1715, 0x1715},
    {0x1ABF, 0x1AFF},   {0x1DF6, 0x1DFA},   {0x32FF, 0x32FF},   {0xA7F1, 0xA7F4},
    {0xA82C, 0xA82C},   {0xAB69, 0xAB69},   {0x105C0, 0x107BF}, {0x10D00, 0x10FFF},
    {0x11070, 0x11070}, {0x1133B, 0x1133B}, {0x11380, 0x113FF}, {0x1145E, 0x1145E},
    {0x11800, 0x11BFF}, {0x11D00, 0x11FFF}, {0x16100, 0x1613F}, {0x16D40, 0x16D7F},
    {0x16FF0, 0x16FF1}, {0x1CCD6, 0x1CCF9}, {0x1E030, 0x1E7FF}, {0x1F16C, 0x1F16C},
    {0x1FBF0, 0x1FBF9},
};

bool is_too_new(char32_t code) {
  const auto* range =
      std::ranges::lower_bound(kAfterUnicode9, code, {}, &std::pair<char32_t, char32_t>::second);
  return range != std::end(kAfterUnicode9) && range->first <= code;
}

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

void append_decomposed(char32_t code, const Rules& rules, Codes& codes) {
  std::array<utf8proc_int32_t, 18> parts{};  // The longest decomposition, that of U+FDFA.
  const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(),
                                             parts.size(), rules.decomposition, nullptr);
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

void flush(Codes& codes, const Rules& rules, std::string& text) {
  order_marks(codes);
  if (rules.composes) {
    codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes),
                                          utf8proc_option_t(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
  }
  for (const utf8proc_int32_t code : codes) utf8::append(code, text);
  codes.clear();
}

// The unified ideographs are stable in every form too, and are most of a Chinese text.
bool is_stable(char32_t code, const Rules& rules) {
  return code < rules.first_unstable || (code >= 0x3400 && code <= 0x9FFF);
}

size_t stable_size(std::string_view text, const Rules& rules) {
  size_t end = 0;
  while ((end += utf8::ascii_size(text.substr(end))) < text.size()) {
    const auto [code, size] = utf8::at(text, end);
    if (!is_stable(code, rules)) break;
    end += size;
  }
  return end;
}

}  // namespace

void append_normalized(std::string_view text, NormalForm form, std::string& result) {
  const Rules& rules = kRules[static_cast<size_t>(form)];
  Codes codes;
  for (size_t i = 0; (i = stable_size(text, rules)) < text.size(); text.remove_prefix(i)) {
    // A run that may change: the character before this one, and all up to the next stable one.
    if (i > 0) i -= utf8::before(text, i).size;
    result += text.substr(0, i);
    do {
      const auto [code, size] = utf8::at(text, i);
      if (is_too_new(code)) {
        flush(codes, rules, result);
        utf8::append(code, result);
      } else {
        append_decomposed(code, rules, codes);
      }
      i += size;
    } while (i < text.size() && !is_stable(utf8::at(text, i).code, rules));
    flush(codes, rules, result);
  }
  result += text;
}

}  // namespace tokenmill::tokenizer
