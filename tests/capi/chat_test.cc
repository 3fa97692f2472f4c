// The C++ wrapper. tests/tasks has Chat's behaviour.

#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <ranges>

#include "capi/throws_with.h"
#include "capi/tiny_model.h"
#include "tokenmill.h"

namespace {

using Tokenmill::Chat;
using Tokenmill::StopReason;

static_assert(std::ranges::input_range<Tokenmill::Reply>);

constexpr const char* kOptions = R"({"raw": true, "max_new_tokens": 200, "seed": 2})";

TEST(Chat, ChatsOnOneModelAndManyThreadsGetTheirSoloReplies) {
  const auto model = OgaModel::Create(tiny::folder());
  const auto reply_to = [&](const char* text) {
    Chat chat(*model, kOptions);
    std::string reply = chat.Send(text).Text();
    return reply + std::to_string(chat.GetUsage("generated_tokens"));
  };
  std::vector<std::pair<const char*, std::future<std::string>>> replies;
  for (const char* text : {"a", "ba", "bbb", "abab"}) {
    replies.emplace_back(text, std::async(std::launch::async, reply_to, text));
  }
  for (auto& [text, reply] : replies) EXPECT_EQ(reply.get(), reply_to(text));
}

TEST(Chat, KeepsItsModelAndItsHistory) {
  Chat chat(tiny::folder(), kOptions);
  const std::string question = R"([{"role": "user", "content": "ab"}])";
  chat.SetHistory(question);
  EXPECT_EQ(chat.GetHistory(), question);
  const std::string reply = chat.Respond(R"({"max_new_tokens": 1, "temperature": 0})").Text();
  EXPECT_EQ(chat.GetStopReason(), StopReason::MaxNewTokens);
  EXPECT_TRUE(chat.GetHistory().ends_with(R"("assistant", "content": ")" + reply + "\"}]"));
  chat.Clear();
  EXPECT_EQ(chat.GetHistory(), "[]");
  EXPECT_TRUE(throws_with("NUL character at byte 1", [&] { (void)chat.Send({"a\0b", 3}); }));
}

TEST(Chat, IsCancelledFromASignalHandler) {
  static Chat chat(tiny::folder(), kOptions);
  const Tokenmill::Reply reply = chat.Send("ab");
  const auto previous = std::signal(SIGINT, [](int) { chat.Cancel(); });
  std::raise(SIGINT);
  std::signal(SIGINT, previous);
  EXPECT_EQ(reply.begin(), reply.end());
  EXPECT_EQ(chat.GetStopReason(), StopReason::Cancelled);
  EXPECT_EQ(chat.GetUsage("generated_tokens"), 0);
}

}  // namespace
