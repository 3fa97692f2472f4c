#include "text/tokenizer/rewriting.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "text/tokenizer/oniguruma.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

using Character = std::array<char, 4>;

// SentencePiece replaces each space, and they come too often to search for or to branch on.
void append_with_character(std::string_view text, char from, std::string_view to,
                           std::string& result) {
  const size_t start = result.size();
  const size_t size = start + text.size() + std::ranges::count(text, from) * (to.size() - 1);
  result.resize(size + sizeof(Character));
  Character replacement{};
  to.copy(replacement.data(), replacement.size());
  char* end = &result[start];
  for (const char byte : text) {
    const bool matches = byte == from;
    std::memcpy(end, replacement.data(), replacement.size());
    *end = static_cast<char>(byte + matches * (replacement[0] - byte));
    end += 1 + matches * (to.size() - 1);
  }
  result.resize(size);
}

}  // namespace

void check_growth(size_t original_size, size_t size) {
  constexpr size_t kMaxGrowth = 32;  // NFKC alone can reach 11.
  constexpr size_t kSlack = 4096;
  if (size > kMaxGrowth * original_size + kSlack) {
    fail("the tokenizer's steps make a text more than {} times as long", kMaxGrowth);
  }
}

void append_replaced(std::string_view text, std::string_view from, std::string_view to,
                     std::string& result) {
  if (from.size() == 1 && utf8::is_one_character(to)) {
    return append_with_character(text, from[0], to, result);
  }
  for (size_t found = 0; (found = text.find(from)) != std::string_view::npos;) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  result += text;
}

std::string read_pattern(const Field& field) {
  const Field literal = field["String"];
  if (literal.is_null()) return std::string(field["Regex"].string());
  return pattern_for_literal(literal.string());
}

Replacer::Replacer(const Field& field)
    : character_(field["pattern"]["String"].string_or("")), content_(field["content"].string()) {
  if (content_.size() > kMaxReplacementBytes) {
    field["content"].fail_expecting(formatted("at most {} bytes", kMaxReplacementBytes));
  }
  if (!utf8::is_one_character(character_)) regex_.emplace(read_pattern(field["pattern"]));
}

bool Replacer::operator()(std::string_view text, std::string& result) const {
  if (!regex_) {
    append_replaced(text, character_, content_, result);
    return !content_.empty() || !text.starts_with(character_);
  }
  if (text.empty()) return true;
  Matcher matcher(*regex_);
  bool kept_start = true;
  size_t done = 0;
  for (auto match = matcher.first(text); match; match = matcher.after(*match, text)) {
    // To Hugging Face, the content stands for the last of the characters that it replaces.
    if (match->begin == 0 && match->end > 0) {
      kept_start = !content_.empty() && utf8::is_one_character(text.substr(0, match->end));
    }
    result.append(text.substr(done, match->begin - done)).append(content_);
    done = match->end;
  }
  result += text.substr(done);
  return kept_start;
}

}  // namespace tokenmill::tokenizer
