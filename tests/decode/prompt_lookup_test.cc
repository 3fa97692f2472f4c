#include "decode/prompt_lookup.h"

#include <gtest/gtest.h>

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
