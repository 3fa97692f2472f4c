// The C++ wrapper. tests/saving has the behaviour.

#include <gtest/gtest.h>

#include <future>

#include "capi/tiny_model.h"
#include "support/temporary_folder.h"
#include "tokenmill.h"

namespace {

TEST(Saving, AGeneratorGoesOnWhileAnotherRunsOnItsModel) {
  const tokenmill::TemporaryFolder folder;
  const std::string file = folder.path() / "state";
  const auto model = OgaModel::Create(tiny::folder());
  const auto params = tiny::params_for(*model, 80);
  const tiny::Tokens prompt(40, 7);
  const tiny::Tokens expected = tiny::complete(*model, prompt, 80);
  auto other = std::async(std::launch::async, [&] { return tiny::complete(*model, prompt, 400); });

  auto generator = OgaGenerator::Create(*model, *params);
  generator->AppendTokens(prompt);
  while (!generator->IsDone()) {
    Tokenmill::SaveGenerator(*generator, file);
    generator = Tokenmill::ResumeGenerator(*model, *params, file);
    generator->GenerateNextToken();
  }
  EXPECT_EQ(tiny::sequence_of(*generator), expected);
  EXPECT_EQ(other.get(), tiny::complete(*model, prompt, 400));
}

TEST(Saving, AChatGoesOnWithOtherOptions) {
  const tokenmill::TemporaryFolder folder;
  const std::string file = folder.path() / "chat";
  Tokenmill::Chat chat(tiny::folder(), R"({"raw": true, "max_new_tokens": 9, "seed": 2})");
  chat.Send("abba").Text();
  chat.Save(file);

  const char* shorter = R"({"max_new_tokens": 3})";
  auto resumed = Tokenmill::Chat::Resume(*OgaModel::Create(tiny::folder()), file, shorter);
  EXPECT_EQ(resumed.Send("b").Text(), chat.Send("b", shorter).Text());
  EXPECT_EQ(resumed.GetHistory(), chat.GetHistory());
  EXPECT_EQ(resumed.GetUsage("cached_tokens"), chat.GetUsage("cached_tokens"));
  EXPECT_GT(resumed.GetUsage("cached_tokens"), 0);
}

}  // namespace
