#include "decode/prompt_lookup.h"

#include <gtest/gtest.h>

#include <random>

namespace tokenmill {
namespace {

using Tokens = std::vector<int32_t>;

Tokens draft_of(const Tokens& text, size_t shortest_match, bool chained = false) {
  PromptLookup lookup(shortest_match, chained);
  lookup.follow(text);
  return lookup.draft(text, {.least = 0, .most = 3, .full_cost = 0});
}

TEST(PromptLookup, TakesTheLongestMatchAndThenTheLatest) {
  EXPECT_EQ(draft_of({1, 2, 3, 4, 5, 9, 2, 6, 1, 2}, 1), (Tokens{3, 4, 5}));
  EXPECT_EQ(draft_of({1, 2, 3, 1, 2, 6, 7, 8, 1, 2}, 1), (Tokens{6, 7, 8}));
  EXPECT_EQ(draft_of({1, 2, 3, 4, 5, 1, 2}, 3), Tokens{});
  EXPECT_EQ(draft_of({1}, 1), Tokens{});
}

// How far from the end the longest match of up to 16 ends, by trying every place. 0 for none.
size_t searched(const Tokens& text, size_t shortest_match) {
  size_t longest = shortest_match - 1;
  size_t found = 0;
  for (size_t back = 1; back < text.size(); ++back) {
    const auto from = text.rbegin() + static_cast<ptrdiff_t>(back);
    const size_t size =
        std::min<size_t>(std::mismatch(from, text.rend(), text.rbegin()).first - from, 16);
    if (size > std::exchange(longest, std::max(longest, size))) found = back;
  }
  return found;
}

TEST(PromptLookup, FindsWhatAPlainSearchDoesAsATextGrowsAndIsCutBack) {
  std::mt19937 random(1);
  for (const uint32_t vocabulary : {2, 40, 100'000}) {
    for (const size_t shortest_match : {1, 2, 3}) {
      PromptLookup lookup(shortest_match, false);
      Tokens text;
      for (int step = 0; step < 600; ++step) {
        if (step % 200 == 199) text.resize(text.size() * 3 / 4);
        text.push_back(static_cast<int32_t>(random() % vocabulary));
        const size_t found = lookup.follow(text) ? lookup.tokens_ahead() : 0;
        ASSERT_EQ(found, searched(text, shortest_match)) << vocabulary << " " << step;
      }
    }
  }
}

TEST(PromptLookup, RepeatsItselfOnlyWhenChained) {
  EXPECT_EQ(draft_of({1, 2, 1}, 1), (Tokens{2, 1}));
  EXPECT_EQ(draft_of({1, 2, 1}, 1, true), (Tokens{2, 1, 2}));
}

TEST(PromptLookup, DraftsMoreWhereItsGuessesHoldAndNothingWhereTheyFail) {
  const auto draft_after = [](const auto& token_at) {
    PromptLookup lookup(1, true);
    Tokens text;
    for (int32_t position = 0; position < 99; ++position) {
      text.push_back(token_at(position));
      lookup.follow(text);
    }
    return lookup.draft(text, {.least = 0, .most = 7, .full_cost = 0.4F}).size();
  };
  EXPECT_EQ(draft_after([](int32_t position) { return position % 10; }), 7);
  EXPECT_EQ(draft_after([](int32_t position) { return position % 2 == 0 ? 0 : position; }), 0);
}

}  // namespace
}  // namespace tokenmill
