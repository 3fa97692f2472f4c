#include <gtest/gtest.h>

#include "text/tokenizer/utf8.h"

namespace tokenmill {
namespace {

TEST(Utf8, CharactersOfEachSizeReadBackFromEitherEnd) {
  for (const char32_t code : {0x0, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xFFFF, 0x10000, 0x10FFFF}) {
    std::string text;
    utf8::append(code, text);
    EXPECT_EQ(utf8::valid_size(text), text.size());
    EXPECT_EQ(utf8::at(text, 0).code, code);
    EXPECT_EQ(utf8::before(text, text.size()).size, text.size());
  }
}

// The expected values are those of Python's bytes.decode(errors="replace").
TEST(Utf8, EachBrokenRunBecomesOneReplacement) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"\xF0\x9F\x98!", "\uFFFD!"}, {"\xE2\xE2\x82\xAC", "\uFFFD€"},
      {"\x80\xFF", "\uFFFD\uFFFD"}, {"\xC0\xAF", "\uFFFD\uFFFD"},
      {"\xE0\x9F", "\uFFFD\uFFFD"}, {"\xED\xA0\x80", "\uFFFD\uFFFD\uFFFD"},
      {"\xF0\x8F", "\uFFFD\uFFFD"}, {"\xF4\x90", "\uFFFD\uFFFD"},
  };
  for (const auto& [bytes, expected] : cases) {
    std::string text;
    EXPECT_EQ(utf8::append_repaired(bytes, text), "");
    EXPECT_EQ(text, expected);
  }
}

TEST(Utf8, AnUnfinishedEndIsHeldBack) {
  std::string text;
  EXPECT_EQ(utf8::append_repaired("é\xF0\x9F\x98", text), "\xF0\x9F\x98");
  EXPECT_EQ(text, "é");
}

}  // namespace
}  // namespace tokenmill
