// These mean most under the address sanitizer.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <string_view>

#include "capi/tiny_model.h"

namespace {

constexpr int kLength = 12;

tiny::Tokens prompt() { return {5, 6, 7}; }

// One of each handle that is made from another.
struct Handles {
  static constexpr size_t kCount = 6;

  std::unique_ptr<OgaConfig> config = OgaConfig::Create(tiny::folder());
  std::unique_ptr<OgaModel> model = OgaModel::Create(*config);
  std::unique_ptr<OgaGeneratorParams> params = tiny::params_for(*model, kLength);
  std::unique_ptr<OgaGenerator> generator = OgaGenerator::Create(*model, *params);
  std::unique_ptr<OgaTokenizer> tokenizer = OgaTokenizer::Create(*model);
  std::unique_ptr<OgaTokenizerStream> stream = OgaTokenizerStream::Create(*tokenizer);

  Handles() { generator->AppendTokens(prompt()); }

  void destroy(size_t index) {
    if (index == 0) config.reset();
    if (index == 1) model.reset();
    if (index == 2) params.reset();
    if (index == 3) generator.reset();
    if (index == 4) tokenizer.reset();
    if (index == 5) stream.reset();
  }

  // Whether each handle that is left still does its job.
  bool work(const tiny::Tokens& expected) const {
    if (config) config->ClearProviders();
    if (generator) generator->GenerateNextToken();
    return (!model || std::string_view(model->GetType()) == "llama") &&
           (!params || params->GetSearchNumber("max_length") == kLength) &&
           (!generator || generator->GetNextTokens()[0] == expected[generator->TokenCount() - 1]) &&
           (!tokenizer || tokenizer->ToTokenId("ab") == 2) &&
           (!stream || std::string_view(stream->Decode(2)) == "ab");
  }
};

tiny::Tokens expected_tokens() {
  return tiny::complete(*OgaModel::Create(tiny::folder()), prompt(), kLength);
}

TEST(Lifetime, HandlesAreDestroyedInEveryOrder) {
  const tiny::Tokens expected = expected_tokens();
  std::array<size_t, Handles::kCount> order{};
  std::iota(order.begin(), order.end(), 0);
  do {
    Handles handles;
    for (const size_t index : order) {
      handles.destroy(index);
      ASSERT_TRUE(handles.work(expected)) << testing::PrintToString(order) << " at " << index;
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST(Lifetime, ATensorOutlivesItsGeneratorAndModel) {
  auto handles = std::make_unique<Handles>();
  const auto logits = handles->generator->GetLogits();
  const std::span scores(static_cast<const float*>(logits->Data()), tiny::kVocabSize);
  const std::vector<float> before(scores.begin(), scores.end());
  handles.reset();
  EXPECT_TRUE(std::ranges::equal(scores, before));
}

[[noreturn]] void exit_with_handles_alive() {
  // Still reachable, so the leak checker has nothing to say.
  static const Handles* never_destroyed = new Handles;
  // Destroyed during exit and after the shutdown, as a finalizer would.
  static const Handles destroyed_late;
  const tiny::Tokens expected = expected_tokens();
  const bool worked = never_destroyed->work(expected) && destroyed_late.work(expected);
  OgaShutdown();
  std::exit(worked ? 0 : 1);
}

TEST(LifetimeDeathTest, AProcessExitsCleanlyWithItsHandlesAlive) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_handles_alive(), testing::ExitedWithCode(0), "^$");
}

}  // namespace
