// The host has set a locale in which numbers and letters are not as in English.

#include <gtest/gtest.h>

#include <array>
#include <cctype>
#include <clocale>
#include <cstdlib>
#include <format>
#include <locale>

#include "capi/tiny_model.h"
#include "faults/chat_model.h"
#include "support/temporary_folder.h"
#include "tokenmill.h"

namespace faults {
namespace {

// Few machines have these installed, so they are compiled from as much as matters of each.
struct Definition {
  const char* name;
  const char* code_set;
  const char* characters;  // beyond ASCII
  const char* capital_i;
  const char* decimal_mark;
  const char* half;  // as printf writes it
};

constexpr Definition kTurkish{
    "dotted_i", "ISO-8859-9\n<mb_cur_max> 1", "<U0130> /xdd", "<U0130>", "<U002C>", "0,5"};
// Its decimal mark has two bytes.
constexpr Definition kPashto{"pashto",           "UTF-8\n<mb_cur_min> 1\n<mb_cur_max> 6",
                             "<U066B> /xd9/xab", "<U0049>",
                             "<U066B>",          "0\u066B5"};

std::string source_of(const Definition& definition) {
  std::string pairs = std::string("(<U0069>,") + definition.capital_i + ")";
  for (const char letter : std::string_view("abcdefghjklmnopqrstuvwxyz")) {
    pairs += std::format(";(<U{:04X}>,<U{:04X}>)", letter + 0, letter - 'a' + 'A');
  }
  return std::string("LC_CTYPE\nupper <U0041>..<U005A>;") + definition.capital_i +
         "\nlower <U0061>..<U007A>\ntoupper " + pairs +
         "\nEND LC_CTYPE\nLC_NUMERIC\ndecimal_point \"" + definition.decimal_mark +
         "\"\nthousands_sep \"<U002E>\"\ngrouping 3\nEND LC_NUMERIC\n";
}

class Locale : public testing::TestWithParam<Definition> {
 protected:
  void SetUp() override {
    const Definition& definition = GetParam();
    folder_.write("charmap", std::string("<code_set_name> ") + definition.code_set +
                                 "\n<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\n" +
                                 definition.characters + "\nEND CHARMAP\n");
    folder_.write("source", source_of(definition));
    setenv("LOCPATH", folder_.path().c_str(), 1);
    // It warns of the categories that are left out, and so ends with 1.
    const std::string command = std::string("cd \"$LOCPATH\" && localedef --quiet --force ") +
                                "-f ./charmap -i ./source ./" + definition.name;
    ASSERT_LE(WEXITSTATUS(std::system(command.c_str())), 1);  // NOLINT(bugprone-command-processor)
    ASSERT_NE(std::setlocale(LC_ALL, definition.name), nullptr);
    // A sanitizer's build shares the host's C++ library, and with it the locale of XGrammar's
    // streams. What we ship has its own.
#ifndef TOKENMILL_SANITIZED
    std::locale::global(std::locale(definition.name));
#endif
    ASSERT_EQ(printed_half(), definition.half);
    ASSERT_EQ(std::toupper('i') != 'I', definition.name == kTurkish.name);
    ASSERT_TRUE(std::isalpha('a') && std::isspace(' '));
  }

  void TearDown() override {
    EXPECT_EQ(printed_half(), GetParam().half) << "the library left another locale in force";
    std::locale::global(std::locale::classic());
    unsetenv("LOCPATH");
  }

 private:
  static std::string printed_half() {
    std::array<char, 8> text{};
    std::snprintf(text.data(), text.size(), "%.1f", 0.5);
    return text.data();
  }

  tokenmill::TemporaryFolder folder_;
};

TEST_P(Locale, ConfigsKeepTheirFractions) {
  const auto config = OgaConfig::Create(chat_folder());
  config->Overlay(R"({"search": {"repetition_penalty": 1.25e0}})");
  const auto params = OgaGeneratorParams::Create(*OgaModel::Create(*config));
  EXPECT_EQ(params->GetSearchNumber("temperature"), 0.75);
  EXPECT_EQ(params->GetSearchNumber("repetition_penalty"), 1.25);
}

TEST_P(Locale, TemplatesWriteWhatPythonDoes) {
  const char* text =
      "{{ 1.5 }} {{ '2.5' | float + 1 }} {{ '%.2f' | format(1234.5) }} {{ 1234567 }} "
      "{{ 2.125 | round(1) }} {{ messages[0].weight | tojson }} {{ 'Ii' | upper }} {{ 'Ii' | lower "
      "}}";
  EXPECT_STREQ(OgaTokenizer::Create(chat_folder())
                   ->ApplyChatTemplate(text, R"([{"role": "user", "content": "", "weight": 0.25}])",
                                       nullptr, false),
               "1.5 3.5 1234.50 1234567 2.1 0.25 II ii");
}

// Whether the grammar lets a model say `text` and stop, if it wants to.
bool allows(const char* type, const char* grammar, const std::string& text) {
  const auto model = load_model();
  const auto params = OgaGeneratorParams::Create(*model);
  params->SetGuidance(type, grammar);
  const auto generator = OgaGenerator::Create(*model, *params);
  generator->AppendTokens(prompt_of(1));
  const auto rows = OgaSequences::Create();
  OgaTokenizer::Create(*model)->Encode((text + "<end>").c_str(), *rows);
  return std::ranges::all_of(rows->Get(0), [&](int32_t token) {
    std::array<float, tiny::kVocabSize> logits{};
    logits.at(token) = 1;
    const std::array<int64_t, 3> shape{1, 1, tiny::kVocabSize};
    generator->SetLogits(
        *OgaTensor::Create(logits.data(), shape.data(), 3, OgaElementType_float32));
    generator->GenerateNextToken();
    return generator->GetNextTokens()[0] == token;
  });
}

TEST_P(Locale, GrammarsReadNumbersAndLettersAsWritten) {
  const char* range = R"({"type": "number", "minimum": 0.25, "maximum": 1234.75})";
  for (const char* text : {"0.25", "0.3", "1000", "1234.5"}) {
    EXPECT_TRUE(allows("json_schema", range, text)) << text;
  }
  for (const char* text : {"0.2", "1234.8", "0,3"}) {
    EXPECT_FALSE(allows("json_schema", range, text)) << text;
  }
  EXPECT_TRUE(allows("json_schema", R"({"const": 1.5})", "1.5"));
  EXPECT_TRUE(allows("json_schema", R"({"type": "string", "maxLength": 1200})", R"("abc")"));
  EXPECT_TRUE(allows("lark_grammar", R"(start: "Ii"i)", "iI"));
}

// What a model writes as text: its description, its log, and a reply's log probabilities.
std::string written() {
  const tokenmill::TemporaryFolder folder;
  const std::filesystem::path log = folder.path() / "log";
  Oga::SetLogString("filename", log.c_str());
  for (const char* name : {"enabled", "model_logits"}) Oga::SetLogBool(name, true);
  Tokenmill::Chat chat(*load_model(),
                       R"({"seed": 1, "temperature": 0.5, "max_new_tokens": 3, "logprobs": 2})");
  std::string text = Tokenmill::Inspect(*OgaConfig::Create(chat_folder())).p_;
  for (const Tokenmill::Piece& piece : chat.Send("hello")) text += piece.logprobs;
  for (const char* name : {"enabled", "model_logits"}) Oga::SetLogBool(name, false);
  Oga::SetLogString("filename", "");
  std::ifstream file(log);
  return text.append(std::istreambuf_iterator(file), {});
}

TEST_P(Locale, ReportsAndTheLogAreAsInEnglish) {
  const std::string text = written();
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "\"logprob\": -", text);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "logits float32", text);
  const std::locale before = std::locale::global(std::locale::classic());
  EXPECT_EQ(text, written());
  std::locale::global(before);
  std::setlocale(LC_ALL, GetParam().name);
}

INSTANTIATE_TEST_SUITE_P(, Locale, testing::Values(kTurkish, kPashto),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace faults
