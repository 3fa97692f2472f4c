#include "text/tokenizer/characters.h"

#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "base/format.h"
#include "text/tokenizer/regex.h"

namespace tokenmill::tokenizer {
namespace {

// Hugging Face takes accents from Unicode 9, and BERT's classes from Unicode 8. These ranges hold
// the members that came later, and none from before.
constexpr std::string_view kMarksAfter9 =
    R"(\u07FD\u0897-\u08D3\u09FE\u0AFA-\u0AFF\u0B55\u0C04-\u0C3C\u0CF3-\u0D00\u0D3B\u0D3C\u0D81)"
    R"(\u0EBA\u0ECE\u1715\u180F\u1ABF-\u1AFF\u1CF7\u1DF6-\u1DFA\uA82C\uA8FF\x{10D24}-\x{10F85})"
    R"(\x{11070}-\x{11074}\x{110C2}\x{11145}\x{11146}\x{111C9}\x{111CE}\x{111CF}\x{11241}\x{1133B})"
    R"(\x{113B8}-\x{113E2}\x{1145E}\x{1182C}-\x{11B67}\x{11D31}-\x{1612F}\x{16F4F})"
    R"(\x{16F7F}-\x{16F87}\x{16FE4}-\x{16FF1}\x{1CF00}-\x{1CF46}\x{1E08F}-\x{1E6F5})";
constexpr std::string_view kOtherNonspacingAfter8 =
    R"(\u08D4-\u08E1\u1885\u1886\u1DFB\uA8C5\uA9BD\x{1123E}\x{11438}-\x{11446}\x{11C2F}-\x{11CB6})"
    R"(\x{1E000}-\x{1E02A}\x{1E944}-\x{1E94A})";
constexpr std::string_view kFormatsAfter8 = R"(\u0890-\u08E2\x{110CD}-\x{1343F})";
constexpr std::string_view kPunctuationAfter8 =
    R"(\u061D\u09FD-\u0A76\u0C77-\u0C84\u1B4E\u1B4F\u1B7D-\u1B7F\u2E43-\u2E5D\x{10D6E}-\x{10F89})"
    R"(\x{113D4}-\x{1145D}\x{11660}-\x{116B9}\x{1183B}-\x{11FFF}\x{12FF1}\x{12FF2})"
    R"(\x{16D6D}-\x{16FE2}\x{1E5FF}-\x{1E95F})";

// Asking the engine that runs split patterns keeps the plain splitters in step with it.
std::vector<std::pair<Classes, Regex>> definitions() {
  return {
      {kUpper, Regex(R"([\p{Lu}\p{Lt}])")},
      {kLower, Regex(R"(\p{Ll})")},
      {kCaseless, Regex(R"([\p{Lm}\p{Lo}])")},
      {kMark, Regex(R"(\p{M})")},
      {kNumber, Regex(R"(\p{N})")},
      {kBlank, Regex(R"(\s)")},
      {kOther, Regex(R"([^\s\p{L}\p{M}\p{N}])")},
      {kWord, Regex(R"([\w\u200C\u200D])")},
      {kAccent, Regex(formatted(R"((?![{}])[\p{{M}}\u1CF2\u1CF3])", kMarksAfter9))},
      {kBertAccent, Regex(formatted(R"((?![{}{}])[\p{{Mn}}\u1734\x{{1171E}}])", kMarksAfter9,
                                    kOtherNonspacingAfter8))},
      {kControl, Regex(formatted(R"((?![{}])[\p{{Cc}}\p{{Cf}}\p{{Co}}\uFFFD])", kFormatsAfter8))},
      {kPunctuation, Regex(formatted(R"((?![{}])[\p{{P}}\u166D\x{{111C9}}])", kPunctuationAfter8))},
  };
}

Classes look_up(char32_t code) {
  // Never destroyed, as other threads may still be encoding while the process exits.
  static const auto& all = *new auto(definitions());
  std::string character;
  utf8::append(code, character);
  Classes classes = 0;
  for (const auto& [value, regex] : all) {
    if (Matcher(regex).first(character)) classes |= value;
  }
  return classes;
}

// Zero until a character is first met, so only the pages of the scripts in use take memory.
std::array<Classes, 0x110000> known_classes;

}  // namespace

Classes classes_beyond_ascii(char32_t code) {
  const std::atomic_ref known(known_classes[code]);
  Classes classes = known.load(std::memory_order_relaxed);
  if (classes == 0) {
    classes = look_up(code);
    known.store(classes, std::memory_order_relaxed);
  }
  return classes;
}

std::string_view without_trailing_spaces(std::string_view text) {
  while (!text.empty()) {
    const auto [code, size] = utf8::before(text, text.size());
    if (!is_in(kSpace, code)) break;
    text.remove_suffix(size);
  }
  return text;
}

}  // namespace tokenmill::tokenizer
