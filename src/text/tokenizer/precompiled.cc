#include "text/tokenizer/precompiled.h"

#include <utf8proc.h>

#include <cstring>

#include "base/error.h"
#include "text/tokenizer/rewriting.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

// Hugging Face tries a grapheme as a whole only up to this size.
constexpr size_t kMaxGraphemeBytes = 5;

// The fields of a unit. A leaf has its top bit set, and a value in the rest.
constexpr uint32_t kLeafBit = 1U << 31;
uint32_t label_of(uint32_t unit) { return unit & (kLeafBit | 0xFF); }
bool ends_key(uint32_t unit) { return (unit & 0x100) != 0; }
uint32_t offset_of(uint32_t unit) { return unit >> 10 << (unit & 0x200 ? 8 : 0); }

[[noreturn]] void refuse(std::string_view fault) {
  fail("\"precompiled_charsmap\" is damaged: {}", fault);
}

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string bytes;
  uint32_t bits = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const size_t digit = kDigits.find(text[i]);
    if (digit == std::string_view::npos) refuse(formatted("byte {} is not base64", i));
    bits = bits << 6 | digit;
    if (i % 4 != 0) bytes += static_cast<char>(bits >> 2 * (3 - i % 4));
  }
  return bytes;
}

size_t grapheme_size(std::string_view text) {
  utf8proc_int32_t state = 0;
  auto [previous, end] = utf8::at(text, 0);
  while (end < text.size()) {
    const auto [code, size] = utf8::at(text, end);
    if (utf8proc_grapheme_break_stateful(previous, code, &state)) break;
    previous = code;
    end += size;
  }
  return end;
}

}  // namespace

PrecompiledMap::PrecompiledMap(std::string_view base64) {
  const std::string bytes = from_base64(base64);
  uint32_t trie_size = 0;
  if (bytes.size() >= sizeof trie_size) std::memcpy(&trie_size, bytes.data(), sizeof trie_size);
  if (trie_size == 0 || trie_size % 4 != 0 || trie_size > bytes.size() - sizeof trie_size) {
    refuse(formatted("it has {} bytes, and claims {} for its trie", bytes.size(), trie_size));
  }
  units_.resize(trie_size / 4);
  std::memcpy(units_.data(), bytes.data() + sizeof trie_size, trie_size);
  replacements_ = bytes.substr(sizeof trie_size + trie_size);
  if (utf8::valid_size(replacements_) != replacements_.size()) refuse("its text is not UTF-8");
  // CR shares a grapheme with an LF after it.
  for (char c = 0; c < 0x7F; ++c) is_plain_ascii_[c] = c != '\r' && !replacement({&c, 1});
}

std::optional<std::string_view> PrecompiledMap::replacement(std::string_view text) const {
  size_t node = offset_of(units_[0]);
  for (const unsigned char byte : text) {
    node ^= byte;
    if (byte == 0 || node >= units_.size() || label_of(units_[node]) != byte) break;
    const uint32_t unit = units_[node];
    node ^= offset_of(unit);
    if (!ends_key(unit)) continue;
    if (node >= units_.size()) refuse("a key leads out of the trie");
    const size_t start = units_[node] & ~kLeafBit;
    if (start >= replacements_.size() || utf8::is_continuation(replacements_[start])) {
      refuse(formatted("no replacement starts at byte {}", start));
    }
    const std::string_view found = replacements_.c_str() + start;
    if (found.size() > kMaxReplacementBytes) {
      refuse(formatted("a replacement has more than {} bytes", kMaxReplacementBytes));
    }
    return found;
  }
  return std::nullopt;
}

void PrecompiledMap::append_grapheme(std::string_view grapheme, std::string& result) const {
  const auto whole = grapheme.size() <= kMaxGraphemeBytes ? replacement(grapheme) : std::nullopt;
  if (whole) {
    result += *whole;
    return;
  }
  for (size_t i = 0; i < grapheme.size();) {
    const std::string_view character = grapheme.substr(i, utf8::at(grapheme, i).size);
    result += replacement(character).value_or(character);
    i += character.size();
  }
}

void PrecompiledMap::append_normalized(std::string_view text, std::string& result) const {
  for (size_t i = 0; i < text.size();) {
    size_t end = i;
    while (end < text.size() && is_plain_ascii_[static_cast<unsigned char>(text[end])]) ++end;
    // The last may be the base of a mark that follows.
    if (end > i) --end;
    result += text.substr(i, end - i);
    i = end + grapheme_size(text.substr(end));
    append_grapheme(text.substr(end, i - end), result);
  }
}

}  // namespace tokenmill::tokenizer
