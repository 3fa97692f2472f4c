#include "text/chat_template.h"

#include <gtest/gtest.h>

#include <thread>

#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace tokenmill {
namespace {

constexpr std::string_view kHello = R"([{"role": "user", "content": "Hi"}])";

class ChatTemplateTest : public testing::Test {
 protected:
  void configure(std::string_view json) { folder.write("tokenizer_config.json", json); }

  std::string render(ChatRequest request = {}) const {
    if (request.messages_json.empty()) request.messages_json = kHello;
    return ChatTemplate(folder.path()).render(request);
  }

  testing::AssertionResult refuses(std::string_view part, const ChatRequest& request = {}) const {
    return fails_with(part, [&] { render(request); });
  }

  static ChatRequest with(std::string_view ChatRequest::* part, std::string_view text,
                          ChatRequest request = {}) {
    request.*part = text;
    return request;
  }

  static ChatRequest own(std::string_view text) { return with(&ChatRequest::template_text, text); }

  TemporaryFolder folder;
};

TEST_F(ChatTemplateTest, ReadsSpecialTokensAsStringsOrObjects) {
  configure(R"({"bos_token": "<s>", "eos_token": {"content": "</s>"}, "pad_token": null,
    "chat_template": "{{ bos_token + messages[0].content + eos_token }}{{ pad_token }}"})");
  EXPECT_EQ(render(), "<s>Hi</s>");
  configure(R"({"bos_token": 1, "chat_template": "a"})");
  EXPECT_TRUE(refuses("bos_token in "));
}

TEST_F(ChatTemplateTest, PrefersTheCallersTemplateThenTheConfigsThenTheFiles) {
  folder.write("chat_template.jinja", "\xEF\xBB\xBF{% if true %}\r\nfile\r\n{% endif %}\r\n");
  EXPECT_EQ(render(), "file\n");
  configure(R"({"chat_template": "config"})");
  EXPECT_EQ(render(), "config");
  EXPECT_EQ(render(own("caller")), "caller");
}

TEST_F(ChatTemplateTest, ChoosesTheToolTemplateWhenThereAreTools) {
  const ChatRequest with_tools = with(&ChatRequest::tools_json, "[{}]");
  folder.write("chat_template.jinja", "plain file");
  EXPECT_EQ(render(with_tools), "plain file");
  folder.write("additional_chat_templates/tool_use.jinja", "tool file");
  EXPECT_EQ(render(with_tools), "tool file");
  EXPECT_EQ(render(own("tool_use")), "tool file");
  configure(R"({"chat_template": [{"name": "tool_use", "template": "tools"},
                                  {"name": "default", "template": "plain"}]})");
  EXPECT_EQ(render(), "plain");
  EXPECT_EQ(render(with_tools), "tools");
  EXPECT_EQ(render(with(&ChatRequest::template_text, "default", with_tools)), "plain");
}

TEST_F(ChatTemplateTest, FailsOnlyWhenAnUnusableTemplateIsRendered) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"{}", "has no default chat template"},
      {R"({"chat_template": "{% if"})", "tokenizer_config.json, line 1, column 1"},
      {R"({"chat_template": 5})", "a string or a list of names and templates"},
      {R"({"chat_template": [{"name": "rag", "template": ""}]})", "has no default chat template"}};
  for (const auto& [config, message] : cases) {
    configure(config);
    EXPECT_TRUE(refuses(message));
    EXPECT_EQ(render(own("fine")), "fine");
  }
  configure("{");
  const ChatTemplate damaged(folder.path());
  EXPECT_TRUE(fails_with("tokenizer_config.json is not valid JSON", [&] { damaged.render({}); }));
}

TEST_F(ChatTemplateTest, VariablesDoNotReplaceTheConversation) {
  configure(R"({"bos_token": "<s>"})");
  EXPECT_EQ(
      render(with(&ChatRequest::variables_json,
                  R"({"x": 1, "bos_token": "", "messages": [], "add_generation_prompt": 0})",
                  own("{{ x, bos_token, messages | length, add_generation_prompt, tools }}"))),
      "(1, '<s>', 1, True, None)");
}

TEST_F(ChatTemplateTest, RefusesBadArguments) {
  const auto messages = &ChatRequest::messages_json;
  EXPECT_TRUE(refuses("not valid JSON: parse error at line 1, column 3", with(messages, "[{]")));
  EXPECT_TRUE(refuses("ill-formed UTF-8", with(messages, "[\"\xE2\"]")));
  EXPECT_TRUE(refuses("should be a JSON array, but is a dict", with(messages, "{}")));
  EXPECT_TRUE(refuses("messages[1] should be a JSON object", with(messages, "[{}, 2]")));
  EXPECT_TRUE(refuses("nests more than 128", with(messages, std::string(100'000, '['))));
  EXPECT_TRUE(refuses("tools should be a JSON array", with(&ChatRequest::tools_json, "1")));
  EXPECT_TRUE(refuses("kwargs should be a JSON object", with(&ChatRequest::variables_json, "[]")));
}

TEST_F(ChatTemplateTest, ServesManyThreads) {
  folder.write("chat_template.jinja",
               "{% set ns = namespace(sum=0) %}{% for i in range(100) %}"
               "{% set ns.sum = ns.sum + messages[0].n %}{% endfor %}{{ ns.sum }}");
  const ChatTemplate shared(folder.path());
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int n = 0; n < 4; ++n) {
    threads.emplace_back([&shared, n] {
      const std::string messages = formatted(R"([{{"n": {}}}])", n);
      for (int round = 0; round < 10; ++round) {
        EXPECT_EQ(shared.render(with(&ChatRequest::messages_json, messages)),
                  std::to_string(100 * n));
      }
    });
  }
}

}  // namespace
}  // namespace tokenmill
