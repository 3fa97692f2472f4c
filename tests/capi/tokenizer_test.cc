#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include "capi/throws_with.h"
#include "ort_genai.h"
#include "support/temporary_folder.h"

namespace {

constexpr int32_t kEnd = 3;

class TokenizerHandle : public testing::Test {
 protected:
  void SetUp() override {
    folder.write("genai_config.json", R"({"model": {
      "type": "llama", "vocab_size": 4, "context_length": 8, "tokenizer_dir": "text",
      "bos_token_id": 0, "pad_token_id": 3, "eos_token_id": [3, 2], "eot_token_id": 1}})");
    folder.write("text/tokenizer.json", R"({
      "added_tokens": [{"id": 3, "content": "<end>", "special": true, "normalized": false,
                        "single_word": false, "lstrip": false, "rstrip": false}],
      "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
      "decoder": {"type": "ByteLevel"},
      "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}})");
    folder.write("text/chat_template.jinja", "{{ messages[0].content }}{{ ending }}");
    tokenizer = OgaTokenizer::Create(folder.path().c_str());
  }

  void set(const char* key, const char* value) const { tokenizer->UpdateOptions(&key, &value, 1); }

  std::string prompt(const char* chat_template) const {
    const char* messages = R"([{"role": "user", "content": "Hi"}])";
    return tokenizer->ApplyChatTemplate(chat_template, messages, nullptr, true).p_;
  }

  tokenmill::TemporaryFolder folder;
  std::unique_ptr<OgaTokenizer> tokenizer;
};

TEST_F(TokenizerHandle, TakesItsIdsFromTheConfig) {
  EXPECT_TRUE(std::ranges::equal(tokenizer->GetEosTokenIds(), std::vector{3, 2}));
  EXPECT_EQ(tokenizer->GetEotTokenId(), 1);
  EXPECT_TRUE(throws_with("has no bot_token_id", [&] { tokenizer->GetBotTokenId(); }));
}

TEST_F(TokenizerHandle, DecodesOnlyMatricesOfInt32) {
  const auto refused = [&](const char* part, const std::vector<int64_t>& shape,
                           OgaElementType type) {
    return throws_with(part,
                       [&] { tokenizer->DecodeBatch(*OgaTensor::Create(nullptr, shape, type)); });
  };
  EXPECT_TRUE(refused("2 dimensions, not 1", {4}, OgaElementType_int32));
  EXPECT_TRUE(refused("holds int64", {2, 2}, OgaElementType_int64));

  const char* empty = "";
  EXPECT_STREQ(tokenizer->DecodeBatch(*tokenizer->EncodeBatch(&empty, 1))->Get(0), "");
}

TEST_F(TokenizerHandle, ABatchNamesItsInvalidText) {
  const std::string large(100'000, 'b');
  const char* texts[] = {large.c_str(), "a", "ab\xFF"};
  EXPECT_TRUE(throws_with("text 2 of the batch: the text is not valid UTF-8 at byte 2",
                          [&] { tokenizer->EncodeBatch(texts, 3); }));
}

TEST_F(TokenizerHandle, AFailedUpdateChangesNothing) {
  const char* keys[] = {"skip_special_tokens", "colour"};
  const char* values[] = {"false", "red"};
  EXPECT_TRUE(throws_with("\"colour\"", [&] { tokenizer->UpdateOptions(keys, values, 2); }));
  EXPECT_STREQ(tokenizer->Decode(&kEnd, 1), "");
}

TEST_F(TokenizerHandle, KeywordArgumentsReachTheTemplate) {
  EXPECT_EQ(prompt(nullptr), "Hi");
  set("chat_template_kwargs", R"({"ending": "!"})");
  EXPECT_TRUE(throws_with("JSON object", [&] { set("chat_template_kwargs", "[]"); }));
  EXPECT_EQ(prompt(""), "Hi!");
  EXPECT_EQ(prompt("{{ ending }}"), "!");
  set("chat_template_kwargs", "{}");
  EXPECT_EQ(prompt(nullptr), "Hi");
}

TEST_F(TokenizerHandle, AStreamFollowsTheOptionsAndOutlivesTheHandle) {
  const auto stream = OgaTokenizerStream::Create(*tokenizer);
  EXPECT_STREQ(stream->Decode(kEnd), "");
  set("skip_special_tokens", "False");
  tokenizer.reset();
  EXPECT_STREQ(stream->Decode(kEnd), "<end>");
}

TEST_F(TokenizerHandle, OptionsMayChangeWhileAnotherThreadDecodes) {
  const std::jthread writer([&] {
    for (int i = 0; i < 2000; ++i) set("skip_special_tokens", i % 2 == 0 ? "0" : "1");
  });
  for (int i = 0; i < 2000; ++i) {
    const std::string text(tokenizer->Decode(std::vector{kEnd, 2, kEnd}));
    ASSERT_TRUE(text == "ab" || text == "<end>ab<end>") << text;
  }
}

}  // namespace
