#include "text/tokenizer/splitters.h"

#include <algorithm>
#include <utility>

#include "text/tokenizer/characters.h"

namespace tokenmill::tokenizer {
namespace {

// Each function gives the end of a match at `start`, which is `start` itself if there is none.

enum class Case { kLower, kEither };

// 's|'t|'re|'ve|'m|'ll|'d
size_t contraction(std::string_view text, size_t start, Case letter_case) {
  if (start == text.size() || text[start] != '\'') return start;
  const auto letter = [&](size_t offset) {
    if (start + offset >= text.size()) return 0;
    return text[start + offset] | (letter_case == Case::kEither ? 'a' - 'A' : 0);
  };
  switch (letter(1)) {
    case 's':
    case 't':
    case 'm':
    case 'd':
      return start + 2;
    case 'r':
    case 'v':
      return letter(2) == 'e' ? start + 3 : start;
    case 'l':
      return letter(2) == 'l' ? start + 3 : start;
    default:  // The long s is one of the cases of "s".
      return letter_case == Case::kEither && text.substr(start).starts_with("'ſ") ? start + 3
                                                                                  : start;
  }
}

// \s+(?!\S)|\s+, given the end of the run: its last character is left for the word that follows.
size_t spaces(std::string_view text, size_t start, size_t end) {
  if (end == text.size()) return end;
  const size_t last = end - utf8::before(text, end).size;
  return last > start ? last : end;
}

size_t gpt2(std::string_view text, size_t start) {
  if (const size_t end = contraction(text, start, Case::kLower); end > start) return end;
  const size_t body = start + (text[start] == ' ' && start + 1 < text.size());
  const auto [code, size] = utf8::at(text, body);
  const Classes classes = classes_of(code);
  if (classes & kSpace) return spaces(text, start, end_of_run(kSpace, text, body + size));
  const Classes run = classes & kLetter ? kLetter : classes & kNumber ? kNumber : kMark | kOther;
  return end_of_run(run, text, body + size);
}

// Where the letters begin, after [^\r\n\p{L}\p{N}]?
size_t after_prefix(Classes letters, std::string_view text, size_t start) {
  const auto [code, size] = utf8::at(text, start);
  return is_in(letters | kNumber | kLineEnd, code) ? start : start + size;
}

// \p{N}{1,digits}| ?[symbols]+[trailers]*|\s*[\r\n]+|\s+(?!\S)|\s+
size_t non_word(std::string_view text, size_t start, int digits, Classes symbols,
                std::string_view trailers) {
  size_t end = start;
  for (; digits > 0 && end < text.size() && is_in(kNumber, utf8::at(text, end).code); --digits) {
    end += utf8::at(text, end).size;
  }
  if (end > start) return end;
  const size_t body = start + (text[start] == ' ');
  if (end = end_of_run(symbols, text, body); end > body) {
    while (end < text.size() && std::ranges::count(trailers, text[end]) != 0) ++end;
    return end;
  }
  size_t lines_end = start;
  while ((end = end_of_run(kBlank, text, lines_end)) < text.size() &&
         is_in(kLineEnd, utf8::at(text, end).code)) {
    lines_end = end + 1;
  }
  return lines_end > start ? lines_end : spaces(text, start, end);
}

template <int digits, Classes letters = kLetter>
size_t cl100k(std::string_view text, size_t start) {
  if (const size_t end = contraction(text, start, Case::kEither); end > start) return end;
  const size_t body = after_prefix(letters, text, start);
  if (const size_t end = end_of_run(letters, text, body); end > body) return end;
  return non_word(text, start, digits, (kMark | kOther) & ~letters, "\r\n");
}

// [upper]*[lower]+|[upper]+[lower]*, where caseless letters and marks count as both.
size_t cased_word(std::string_view text, size_t start) {
  constexpr Classes kBoth = kCaseless | kMark;
  size_t end = start;
  size_t after_both = start;
  while (end < text.size()) {
    const auto [code, size] = utf8::at(text, end);
    const Classes classes = classes_of(code);
    if (classes & kLower) return end_of_run(kLower | kBoth, text, end + size);
    if (!(classes & (kUpper | kBoth))) break;
    end += size;
    if (classes & kBoth) after_both = end;
  }
  return after_both > start ? after_both : end;
}

template <int digits, bool with_contractions>
size_t o200k(std::string_view text, size_t start) {
  // The pattern lets a mark be the prefix, but the word ends where it would with it as a letter.
  const size_t body = after_prefix(kLetter | kMark, text, start);
  if (const size_t end = cased_word(text, body); end > body) {
    return with_contractions ? contraction(text, end, Case::kEither) : end;
  }
  return non_word(text, start, digits, kMark | kOther, "\r\n/");
}

constexpr std::pair<std::string_view, Splitter> kSplitters[] = {
    {kGpt2Pattern, gpt2},
    // GPT-4, Llama 3, Phi-4
    {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
     R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     cl100k<3>},
    // Qwen 2 and 3
    {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
     R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     cl100k<1>},
    // Qwen 3.5
    {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
     R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     cl100k<1, kLetter | kMark>},
    // GPT-4o, gpt-oss, Phi-4-mini
    {R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
     R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
     R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
     R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
     R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     o200k<3, true>},
    // Mistral's Tekken
    {R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
     R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
     R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     o200k<1, false>},
};

}  // namespace

Splitter find_splitter(std::string_view pattern) {
  for (const auto& [known, splitter] : kSplitters) {
    if (pattern == known) return splitter;
  }
  return nullptr;
}

}  // namespace tokenmill::tokenizer
