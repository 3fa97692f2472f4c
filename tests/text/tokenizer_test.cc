#include "text/tokenizer.h"

#include <map>
#include <thread>

#include "support/expect_error.h"
#include "support/temporary_folder.h"
#include "text/stream_decoder.h"

namespace tokenmill {
namespace {

using Ids = std::vector<int32_t>;
using Fields = std::map<std::string, std::string>;

// "â", "Ĥ" and "¬" spell the bytes of "€".
enum : int32_t { kA, kB, kSpace, kAA, kAB, kAAB, kEuro1, kEuro2, kEuro3, kEnd };

std::string bpe(const std::string& options) {
  return R"({"type": "BPE", )" + options + R"(, "merges": ["a a", ["a", "b"], "a ab"], "vocab":
      {"a": 0, "b": 1, "Ġ": 2, "aa": 3, "ab": 4, "aab": 5, "â": 6, "Ĥ": 7, "¬": 8}})";
}

std::string added(const std::string& content, const std::string& rstrip = "false") {
  return R"([{"id": 9, "content": ")" + content + R"(", "special": true, "normalized": false,
      "single_word": false, "lstrip": false, "rstrip": )" +
         rstrip + "}]";
}

std::string split(const std::string& pattern) {
  return R"({"type": "Split", "behavior": "Isolated", "pattern": {"Regex": ")" + pattern + "\"}}";
}

constexpr const char* kByteLevel = R"({"type": "ByteLevel", "add_prefix_space": false})";

std::string replace(const std::string& from, const std::string& to) {
  return R"({"type": "Replace", "pattern": {"String": ")" + from + R"("}, "content": ")" + to +
         "\"}";
}

std::string precompiled(const std::string& base64) {
  return R"({"type": "Precompiled", "precompiled_charsmap": ")" + base64 + "\"}";
}

std::string sequence(const std::string& key, const std::string& first, const std::string& second) {
  return R"({"type": "Sequence", ")" + key + "\": [" + first + ", " + second + "]}";
}

std::string repeated(std::string_view unit, size_t count) {
  std::string text;
  while (count-- > 0) text += unit;
  return text;
}

std::string description(Fields fields = {}) {
  fields.insert({{"model", bpe(R"("dropout": null)")},
                 {"added_tokens", added("<end>")},
                 {"pre_tokenizer", kByteLevel},
                 {"decoder", R"({"type": "ByteLevel"})"}});
  std::string text;
  for (const auto& [key, value] : fields) {
    text.append(text.empty() ? "{\"" : ",\r\n\"").append(key).append("\": ").append(value);
  }
  return text + "}";
}

std::shared_ptr<const Tokenizer> load(std::string_view text) {
  const TemporaryFolder folder;
  return std::make_shared<Tokenizer>(folder.write("tokenizer.json", text));
}

std::shared_ptr<const Tokenizer> with(const std::string& key, const std::string& value) {
  return load(description({{key, value}}));
}

TEST(Tokenizer, MergesByRankThenFromTheLeft) {
  const auto tokenizer = load("\xEF\xBB\xBF" + description());
  EXPECT_EQ(tokenizer->encode("aaa ab<end>", false), (Ids{kAA, kA, kSpace, kAB, kEnd}));
  EXPECT_EQ(tokenizer->encode("", true), Ids{});
}

TEST(Tokenizer, AWordInTheVocabularyIsStillMergedUnlessMergesAreIgnored) {
  EXPECT_EQ(load(description())->encode("aab<end>aab", false), (Ids{kAA, kB, kEnd, kAA, kB}));
  EXPECT_EQ(with("model", bpe(R"("ignore_merges": true)"))->encode("aab", false), Ids{kAAB});
}

TEST(Tokenizer, UnknownIdsAndSpellingsGiveNothing) {
  const auto tokenizer = load(description());
  EXPECT_EQ(tokenizer->decode(Ids{-1, kA, kEnd + 1, INT32_MAX, INT32_MIN}, false), "a");
  EXPECT_EQ(tokenizer->token_id(" "), std::nullopt);
  EXPECT_EQ(tokenizer->token_id("Ġ"), kSpace);
}

TEST(Tokenizer, InvalidTextIsRefusedWithItsPosition) {
  const auto tokenizer = load(description());
  EXPECT_TRUE(fails_with("UTF-8 at byte 4 (0xE9)", [&] { tokenizer->encode("a€\xE9 b", false); }));
  EXPECT_TRUE(fails_with("at byte 1 (0xE2)", [&] { tokenizer->encode("a\xE2\x82", false); }));
}

TEST(Tokenizer, ServesManyThreads) {
  const auto tokenizer = load(description());
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 200; ++i) {
        EXPECT_EQ(tokenizer->encode("ab aab", false), (Ids{kAB, kSpace, kAA, kB}));
      }
    });
  }
}

// Quadratic work on these would take minutes.
TEST(Tokenizer, TakesLongRuns) {
  constexpr size_t kCount = 200'000;
  const auto tokenizer = with("normalizer", R"({"type": "NFC"})");
  EXPECT_EQ(tokenizer->encode(repeated("aa", kCount), false), Ids(kCount, kAA));
  EXPECT_EQ(tokenizer->encode(repeated(" ", kCount), false), Ids(kCount, kSpace));
  EXPECT_EQ(tokenizer->encode(repeated("\u0301\u0323", kCount), false), Ids{});
  EXPECT_EQ(with("added_tokens", added(" ", "true"))->encode(repeated(" ", kCount), false),
            Ids(kCount, kEnd));
}

TEST(Tokenizer, EveryModelTakesLongWords) {
  const std::string word = repeated("aa", 100'000);
  EXPECT_EQ(with("model", R"({"vocab": [["a", -2], ["aa", -3]]})")->encode(word, false),
            Ids(100'000, 1));
  const auto word_piece = with("model", R"({"vocab": {"a": 0, "aa": 1}, "unk_token": "a",
      "continuing_subword_prefix": "", "max_input_chars_per_word": 1000000})");
  EXPECT_EQ(word_piece->encode(word, false), Ids(100'000, 1));
}

TEST(Tokenizer, MoreWordsThanTheCacheHoldsStillGetTheirIds) {
  std::string text;
  Ids expected;
  for (uint32_t word = 0; word < 24'000; ++word) {
    text += ' ';
    expected.push_back(kSpace);
    for (int bit = 0; bit < 15; ++bit) {
      text += word >> bit & 1 ? "ab" : "b";
      expected.push_back(word >> bit & 1 ? kAB : kB);
    }
  }
  const auto tokenizer = load(description());
  EXPECT_EQ(tokenizer->encode(text, false), expected);
  EXPECT_EQ(tokenizer->encode(text, false), expected);
}

TEST(Tokenizer, StepsCannotMultiplyATextWithoutEnd) {
  const std::string step = replace("a", repeated("a", 64));
  const auto tokenizer = load(description({{"normalizer", sequence("normalizers", step, step)},
                                           {"decoder", sequence("decoders", step, step)}}));
  EXPECT_TRUE(fails_with("more than 32 times", [&] { tokenizer->encode("aa", false); }));
  EXPECT_TRUE(fails_with("more than 32 times", [&] { tokenizer->decode(Ids{kAA}, false); }));
}

TEST(Tokenizer, UnigramWithoutAnUnknownTokenNamesWhatItCannotSpell) {
  const auto tokenizer = with("model", R"({"vocab": [["a", 0]]})");
  EXPECT_TRUE(fails_with("cannot spell \"b\"", [&] { tokenizer->encode("aba", false); }));
}

TEST(Tokenizer, ARepeatedGroupGetsTheStackThatItNeeds) {
  EXPECT_EQ(with("pre_tokenizer", split("(a|b)+"))->encode(repeated("ab", 50'000), false),
            Ids(50'000, kAB));
}

TEST(Tokenizer, ARunawayPatternIsStopped) {
  const auto tokenizer = with("pre_tokenizer", split("(a|aa)+$"));
  EXPECT_TRUE(fails_with("pattern \"(a|aa)+$\" gave up",
                         [&] { tokenizer->encode(repeated("a", 80) + "b", false); }));
}

TEST(Tokenizer, BadFilesAreRefusedByName) {
  EXPECT_TRUE(fails_with("none.json: No such", [] { Tokenizer("none.json"); }));
  EXPECT_TRUE(fails_with("tokenizer.json is empty", [] { load(""); }));
  EXPECT_TRUE(fails_with("tokenizer.json is not valid JSON: parse error at line 2",
                         [] { load("{\n\"model\": "); }));
  EXPECT_TRUE(fails_with("tokenizer.json nests more than",
                         [] { load(repeated("[", 999) + repeated("]", 999)); }));
  EXPECT_TRUE(fails_with("tokenizer.json: \"model\" is missing", [] { load("{}"); }));
  EXPECT_TRUE(fails_with("has [1] where an object should be", [] { load("[1]"); }));
}

TEST(Tokenizer, BadFieldsAreRefusedByName) {
  const auto model = [](const std::string& vocabulary, const std::string& merges = "") {
    return R"({"vocab": {)" + vocabulary + R"(}, "merges": [)" + merges + "]}";
  };
  const std::string many_steps = repeated(R"({"type": "NFC"},)", 64) + R"({"type": "NFC"})";
  const std::array<std::string, 3> cases[] = {
      {"normalizer", R"({"type": "NFX"})", R"(normalizer "NFX" is not supported)"},
      {"normalizer", replace("a", repeated("b", 65)), "where at most 64 bytes should be"},
      {"normalizer", precompiled("AA*A"), "damaged: byte 2 is not base64"},
      {"normalizer", precompiled("AA=="), "it has 1 bytes, and claims 0 for its trie"},
      {"normalizer", precompiled("CAAAAAAAAAA="), "it has 8 bytes, and claims 8 for its trie"},
      {"normalizer", precompiled("BAAAAAAAAAD/"), "its text is not UTF-8"},
      {"normalizer", precompiled("CAAAAAAAAAABBQAA"), "no replacement starts at byte 0"},
      {"normalizer", precompiled("CAAAAAAAAAABBQAB"), "a key leads out of the trie"},
      {"normalizer", sequence("normalizers", many_steps, R"({"type": "NFD"})"), "64 steps"},
      {"pre_tokenizer", R"({"type": "UnicodeScripts"})",
       R"(pre-tokenizer "UnicodeScripts" is not)"},
      {"pre_tokenizer", R"({"type": "Metaspace", "replacement": ""})", "where one character"},
      {"pre_tokenizer", R"({"type": "FixedLength", "length": 0})", "a length of at least 1"},
      {"pre_tokenizer", sequence("pretokenizers", kByteLevel, kByteLevel), "more than one"},
      {"pre_tokenizer", R"({"type": "Digits"})", R"("individual_digits" is missing)"},
      {"pre_tokenizer", split("(a"), R"("(a" is not valid: missing closing parenthesis)"},
      {"pre_tokenizer", split("a(?m:.)"), R"("(?m" is not supported, at byte 1)"},
      {"pre_tokenizer", split("[[:alfa:]]"), R"("[:" is not supported)"},
      {"pre_tokenizer", split(R"(a\\K)"), R"("\K" is not supported)"},
      {"pre_tokenizer", split(R"(\\xE9)"), R"("\xE9" is not supported)"},
      {"pre_tokenizer", split(R"(\\p{L)"), R"("\p{" is not supported)"},
      {"post_processor", R"({"type": "Framing"})", R"(post-processor "Framing" is not)"},
      {"post_processor", R"({"type": "BertProcessing", "cls": ["a"]})", "at least 2 items"},
      {"post_processor", R"({"type": "TemplateProcessing", "single": []})", "one \"Sequence\""},
      {"decoder", R"({"type": "Morse"})", R"(decoder "Morse" is not)"},
      {"decoder", sequence("decoders", kByteLevel, replace("ab", "")), "cannot be streamed"},
      {"decoder", sequence("decoders", R"({"type": "ByteFallback"})", kByteLevel), "more than one"},
      {"added_tokens", added(repeated("€", 400)), "€... where a token of at most 1024 bytes"},
      {"model", R"({"type": "Bigram"})", R"(model "Bigram" is not)"},
      {"model", R"({"vocab": [["a", 0]], "unk_id": 1})", "where an id in the vocabulary should be"},
      {"model", R"({"vocab": [["a"]]})", R"(["a"] where an array of at least 2 items)"},
      {"model", R"({"vocab": [[")" + repeated("a", 1025) + R"(", 0]]})", "a token has 1025 bytes"},
      {"model", bpe(R"("dropout": 0.1)"), R"("dropout" is not)"},
      {"model", model(""), "the vocabulary is empty"},
      {"model", model(R"("a": -1)"), R"("a" has -1 where a token id should be)"},
      {"model", model(R"("a": 4294967296)"), "a token id of at most"},
      {"model", model(R"("a": 0, "a": 1)"), R"(has "a" twice)"},
      {"model", model(R"("a": 0, "b": 0)"), R"("a" and "b" both have the id 0)"},
      {"model", model(R"("a": 0)", R"("a a")"), R"(a merge needs the token "aa")"},
      {"model", model(R"("a": 0)", R"("a")"), "two tokens with a space between"},
      {"model", model(R"("a": 0)", R"(["a", 1])"), "a pair of strings"},
  };
  for (const auto& [key, value, message] : cases) {
    EXPECT_TRUE(fails_with(message, [&] { with(key, value); })) << value;
  }
}

std::vector<std::string> pieces(const Ids& ids, bool skip_special_tokens) {
  StreamDecoder stream(load(description()));
  std::vector<std::string> result;
  for (const int32_t id : ids) result.push_back(stream.decode(id, skip_special_tokens));
  return result;
}

TEST(StreamDecoder, WaitsForAWholeCharacter) {
  EXPECT_EQ(pieces({kA, kEuro1, kEuro2, kEnd, kEuro3}, true),
            (std::vector<std::string>{"a", "", "", "", "€"}));
}

TEST(StreamDecoder, FinishesWithWhatIsLeftOfACharacter) {
  StreamDecoder stream(load(description()));
  EXPECT_EQ(stream.decode(kEuro1, true), "");
  EXPECT_EQ(stream.decode(kEuro2, true), "");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(stream.finish(), "");
}

TEST(StreamDecoder, KeepsTheTokenAfterABrokenCharacter) {
  EXPECT_EQ(pieces({kA, kEuro1, kB, kEuro3, kEuro1, kEnd}, false),
            (std::vector<std::string>{"a", "", "\uFFFDb", "\uFFFD", "", "\uFFFD<end>"}));
}

}  // namespace
}  // namespace tokenmill
