#include "text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>

#include "text/jinja/budget.h"

namespace tokenmill::jinja {
namespace {

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

utf8proc_ssize_t decode(std::string_view text, utf8proc_int32_t& character) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), text.size(),
                          &character);
}

bool in_categories(char32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category >= first && category <= last;
}

bool is_stripped(std::string_view character, StripSet characters) {
  Budget::spend_steps(1);
  return characters ? find_first(*characters, character) != kNotFound
                    : is_space(take_character(character));
}

bool matches_at(std::string_view text, size_t offset, std::string_view part) {
  Budget::spend_bytes(part.size() + 16);
  return text.substr(offset).starts_with(part);
}

}  // namespace

size_t find_invalid_utf8(std::string_view text) {
  for (size_t offset = 0; offset < text.size();) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t size = decode(text.substr(offset), character);
    if (size < 1) return offset;
    offset += size;
  }
  return kNotFound;
}

std::string_view first_character(std::string_view text) {
  size_t size = 1;
  while (size < text.size() && is_continuation(text[size])) ++size;
  return text.substr(0, size);
}

std::string_view last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && is_continuation(text[start])) --start;
  return text.substr(start);
}

char32_t take_character(std::string_view& text) {
  Budget::spend_bytes(16);
  utf8proc_int32_t character = 0;
  text.remove_prefix(std::max<utf8proc_ssize_t>(decode(text, character), 1));
  return character;
}

std::string encode_character(char32_t character) {
  utf8proc_uint8_t bytes[4];
  return {bytes, bytes + utf8proc_encode_char(character, bytes)};
}

size_t count_characters(std::string_view text) {
  Budget::spend_bytes(text.size());
  return text.size() - std::ranges::count_if(text, is_continuation);
}

bool is_space(char32_t character) {
  return (character >= '\t' && character <= '\r') || (character >= 0x1C && character <= 0x1F) ||
         character == 0x85 || in_categories(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_printable(char32_t character) {
  return character == ' ' || in_categories(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}

bool is_letter(char32_t character) {
  return in_categories(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool is_digit(char32_t character) { return utf8proc_category(character) == UTF8PROC_CATEGORY_ND; }
bool is_lower(char32_t character) { return utf8proc_category(character) == UTF8PROC_CATEGORY_LL; }
bool is_upper(char32_t character) { return utf8proc_category(character) == UTF8PROC_CATEGORY_LU; }

std::string to_lower(std::string_view text) {
  TextBuilder out;
  while (!text.empty()) out << encode_character(utf8proc_tolower(take_character(text)));
  return out.take();
}

std::string to_upper(std::string_view text) {
  TextBuilder out;
  while (!text.empty()) {
    const char32_t character = take_character(text);
    out << (character == U'ß' ? "SS" : encode_character(utf8proc_toupper(character)));
  }
  return out.take();
}

std::string capitalized(std::string_view text) {
  return title_cased(text, [](char32_t) { return true; });
}

std::string title_cased(std::string_view text, bool (*in_word)(char32_t)) {
  TextBuilder out;
  for (bool starts_word = true; !text.empty();) {
    const char32_t character = take_character(text);
    out << encode_character(starts_word ? utf8proc_totitle(character)
                                        : utf8proc_tolower(character));
    starts_word = !in_word(character);
  }
  return out.take();
}

bool has_only_case(std::string_view text, bool (*wanted)(char32_t), bool (*other)(char32_t)) {
  bool found = false;
  while (!text.empty()) {
    const char32_t character = take_character(text);
    if (other(character)) return false;
    found = found || wanted(character);
  }
  return found;
}

std::string_view strip_left(std::string_view text, StripSet characters) {
  while (!text.empty() && is_stripped(first_character(text), characters)) {
    text.remove_prefix(first_character(text).size());
  }
  return text;
}

std::string_view strip_right(std::string_view text, StripSet characters) {
  while (!text.empty() && is_stripped(last_character(text), characters)) {
    text.remove_suffix(last_character(text).size());
  }
  return text;
}

std::string_view strip(std::string_view text, StripSet characters) {
  return strip_right(strip_left(text, characters), characters);
}

size_t find_first(std::string_view text, std::string_view part) {
  if (part.empty()) return 0;
  size_t offset = text.find(part[0]);
  while (offset != kNotFound && !matches_at(text, offset, part)) {
    offset = text.find(part[0], offset + 1);
  }
  Budget::spend_bytes(std::min(offset, text.size()));
  return offset;
}

size_t find_last(std::string_view text, std::string_view part) {
  if (part.empty()) return text.size();
  size_t offset = text.rfind(part[0]);
  while (offset != kNotFound && !matches_at(text, offset, part)) {
    offset = text.substr(0, offset).rfind(part[0]);
  }
  Budget::spend_bytes(text.size() - (offset == kNotFound ? 0 : offset));
  return offset;
}

std::string_view take_line(std::string_view& text) {
  constexpr std::u32string_view kEndings = U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029";
  const std::string_view whole = text;
  while (!text.empty()) {
    const size_t size = whole.size() - text.size();
    const char32_t character = take_character(text);
    if (character == '\r' && text.starts_with('\n')) text.remove_prefix(1);
    if (kEndings.find(character) != kNotFound) return whole.substr(0, size);
  }
  return whole;
}

std::optional<int> parse_index(std::string_view text) {
  int index = -1;
  const char* stop = std::from_chars(text.data(), text.data() + text.size(), index).ptr;
  return stop == text.data() + text.size() && index >= 0 ? std::optional(index) : std::nullopt;
}

std::string replaced(std::string_view text, std::string_view old_part, std::string_view new_part,
                     long long count) {
  TextBuilder out;
  for (; count != 0; count -= count > 0) {
    const size_t offset = find_first(text, old_part);
    if (offset == kNotFound) break;
    out << text.substr(0, offset) << new_part;
    text.remove_prefix(offset + old_part.size());
    if (!old_part.empty()) continue;
    // The empty string occurs once between any two characters.
    if (text.empty()) break;
    out << first_character(text);
    take_character(text);
  }
  return (out << text).take();
}

std::string escape_html(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> kEntities[] = {
      {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&#34;"}, {"'", "&#39;"}};
  std::string out(text);
  for (const auto& [character, entity] : kEntities) out = replaced(out, character, entity);
  return out;
}

}  // namespace tokenmill::jinja
