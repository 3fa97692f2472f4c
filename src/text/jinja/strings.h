#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Python's string operations, on UTF-8.
namespace tokenmill::jinja {

inline constexpr size_t kNotFound = std::string_view::npos;

// The offset of the first byte that is not UTF-8, or kNotFound. The rest expect valid text.
size_t find_invalid_utf8(std::string_view text);

// The bytes of a non-empty text's first and last character.
std::string_view first_character(std::string_view text);
std::string_view last_character(std::string_view text);
// Removes the first character from `text`, and returns it.
char32_t take_character(std::string_view& text);
std::string encode_character(char32_t character);
size_t count_characters(std::string_view text);

bool is_space(char32_t character);
bool is_printable(char32_t character);
bool is_letter(char32_t character);
bool is_digit(char32_t character);
bool is_lower(char32_t character);
bool is_upper(char32_t character);

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string capitalized(std::string_view text);
// Capitalizes each run of characters that lie `in_word`.
std::string title_cased(std::string_view text, bool (*in_word)(char32_t));
// Whether `text` has a letter of the case `wanted`, and none of the `other`.
bool has_only_case(std::string_view text, bool (*wanted)(char32_t), bool (*other)(char32_t));

// The characters to strip. Without any, whitespace is stripped.
using StripSet = std::optional<std::string_view>;
std::string_view strip_left(std::string_view text, StripSet characters = {});
std::string_view strip_right(std::string_view text, StripSet characters = {});
std::string_view strip(std::string_view text, StripSet characters = {});

// Like `find` and `rfind`, but charged to the budget, as their worst case is quadratic.
size_t find_first(std::string_view text, std::string_view part);
size_t find_last(std::string_view text, std::string_view part);

// Removes the first line from `text`, and returns it without its ending.
std::string_view take_line(std::string_view& text);

// The number that `text` spells, if it is nothing but digits.
std::optional<int> parse_index(std::string_view text);

// A negative `count` replaces every occurrence.
std::string replaced(std::string_view text, std::string_view old_part, std::string_view new_part,
                     long long count = -1);
std::string escape_html(std::string_view text);

}  // namespace tokenmill::jinja
