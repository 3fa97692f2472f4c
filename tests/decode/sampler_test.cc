#include "decode/sampler.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "decode/penalties.h"
#include "support/expect_error.h"

namespace tokenmill {
namespace {

TEST(Candidates, AreTheStartOfAStableSort) {
  std::mt19937 random(1);
  std::vector<float> scores(1000);
  std::vector<int32_t> order;
  for (float& score : scores) {
    score = static_cast<float>(random() % 200);
    order.push_back(static_cast<int32_t>(order.size()));
  }
  std::ranges::stable_sort(order, [&](int32_t a, int32_t b) { return scores[a] > scores[b]; });
  std::vector<Candidate> best;
  for (const size_t count : {1, 2, 50, 999, 1000}) {
    find_best(scores, count, best);
    ASSERT_EQ(best.size(), count);
    for (size_t i = 0; i < count; ++i) ASSERT_EQ(best[i].token, order[i]);
  }
}

TEST(Sampler, GreedyTakesTheLowestOfEqualsAndSkipsNan) {
  const SearchOptions options{.temperature = 0.7F, .top_p = 0.5F};
  Sampler sampler(options, 4);
  EXPECT_EQ(sampler.pick(std::vector<float>{NAN, 1, 3, 3}, options), 2);
  EXPECT_EQ(sampler.pick(std::vector<float>(4, -INFINITY), options), 0);
}

TEST(Sampler, DrawsInProportionToTheTemperedSoftmax) {
  const SearchOptions options{.top_k = 3, .random_seed = 5, .temperature = 2, .do_sample = true};
  const std::vector<float> scores = {2 * std::log(2.0F), -1, 2 * std::log(5.0F), 0};
  Sampler sampler(options, scores.size());
  std::vector<int> counts(4);
  for (int draw = 0; draw < 8000; ++draw) ++counts[sampler.pick(scores, options)];
  EXPECT_NEAR(counts[0], 2000, 150);
  EXPECT_EQ(counts[1], 0);
  EXPECT_NEAR(counts[2], 5000, 150);
}

TEST(Sampler, WithoutTopKTheNucleusIsExact) {
  // 1,000 equal tokens, of which the first 300 reach the mass.
  const SearchOptions options{.top_k = 0, .random_seed = 5, .top_p = 0.2995F, .do_sample = true};
  const std::vector<float> scores(1000);
  Sampler sampler(options, scores.size());
  std::set<int32_t> seen;
  for (int draw = 0; draw < 1500; ++draw) seen.insert(sampler.pick(scores, options));
  EXPECT_EQ(*seen.rbegin(), 299);
}

TEST(Sampler, WithoutTopKItPicksAsIfTheWholeVocabularyWereSorted) {
  std::mt19937 random(3);
  std::vector<float> scores(700);
  for (const float top_p : {0.1F, 0.9F, 1.0F}) {
    const SearchOptions none{.top_k = 0, .random_seed = 5, .top_p = top_p, .do_sample = true};
    const SearchOptions all{.top_k = 700, .random_seed = 5, .top_p = top_p, .do_sample = true};
    Sampler selecting(none, scores.size());
    Sampler sorting(all, scores.size());
    for (int draw = 0; draw < 200; ++draw) {
      for (float& score : scores) score = static_cast<float>(random() % 99) / 50;  // many tie
      scores[random() % scores.size()] = NAN;
      std::fill_n(scores.begin(), random() % 600, -INFINITY);
      ASSERT_EQ(selecting.pick(scores, none), sorting.pick(scores, all));
    }
  }
}

TEST(Sampler, RangesAreCheckedOnlyWhenSampling) {
  EXPECT_NO_THROW(Sampler({.top_k = 11}, 10));
  EXPECT_TRUE(fails_with("top_k is 11", [] { Sampler({.top_k = 11, .do_sample = true}, 10); }));
  EXPECT_TRUE(fails_with("top_p is 2", [] { Sampler({.top_p = 2, .do_sample = true}, 99); }));
}

std::vector<float> penalised(const SearchOptions& options, const std::vector<int32_t>& tokens) {
  const std::vector<float> logits = {4, -4, 4, 4};
  const int32_t eos[] = {3};
  std::vector<float> buffer;
  const std::span result = penalise(logits, tokens, eos, options, buffer);
  return {result.begin(), result.end()};
}

TEST(Penalties, ApplyAsDocumented) {
  using Scores = std::vector<float>;
  EXPECT_EQ(penalised({.repetition_penalty = 2}, {0, 1, 0}), (Scores{2, -8, 4, 4}));
  EXPECT_EQ(penalised({.min_length = 3}, {0, 1}), (Scores{4, -4, 4, -INFINITY}));
  EXPECT_EQ(penalised({.min_length = 3}, {0, 1, 0}), (Scores{4, -4, 4, 4}));
  EXPECT_EQ(penalised({.no_repeat_ngram_size = 2}, {0, 2, 1, 0}), (Scores{4, -4, -INFINITY, 4}));
}

TEST(Penalties, BanExactlyTheTokensThatWouldRepeatAnNgram) {
  std::mt19937 random(4);
  for (int turn = 0; turn < 2000; ++turn) {
    std::vector<int32_t> tokens(random() % 30);
    for (int32_t& token : tokens) token = random() % 4 == 0 ? 1 : 0;
    const auto size = static_cast<int32_t>(1 + random() % 8);
    const std::vector<float> scores = penalised({.no_repeat_ngram_size = size}, tokens);
    for (const int32_t next : {0, 1, 2}) {
      std::vector<int32_t> longer = tokens;
      longer.push_back(next);
      const bool repeats = std::ssize(tokens) >= size &&
                           !std::ranges::search(tokens, std::span(longer).last(size)).empty();
      ASSERT_EQ(scores[next] == -INFINITY, repeats);
    }
  }
}

TEST(Penalties, OnTheBestAgreeWithThoseOnAllOrSayThatTheyCannot) {
  std::mt19937 random(2);
  const int32_t eos[] = {3, 7, 99};
  std::vector<float> logits(24);
  std::vector<int32_t> tokens(10);
  std::vector<float> buffer;
  std::vector<Candidate> best;
  std::vector<Candidate> expected;
  int settled = 0;
  for (int turn = 0; turn < 1000; ++turn) {
    for (float& logit : logits) logit = static_cast<float>(random() % 9) - 5;  // many are equal
    for (int32_t& token : tokens) token = static_cast<int32_t>(random() % logits.size());
    const SearchOptions options{.min_length = static_cast<int32_t>(random() % 20),
                                .no_repeat_ngram_size = static_cast<int32_t>(random() % 3),
                                .repetition_penalty = static_cast<float>(1 + random() % 4) / 2};
    const size_t reach = 1 + random() % 6;
    find_best(penalise(logits, tokens, eos, options, buffer), reach, expected);
    find_best(logits, 8, best);
    if (!penalise_best(best, reach, logits.size(), tokens, eos, options, buffer)) continue;
    ++settled;
    ASSERT_TRUE(std::ranges::equal(best, expected, {}, &Candidate::token, &Candidate::token));
    ASSERT_TRUE(std::ranges::equal(best, expected, {}, &Candidate::score, &Candidate::score));
  }
  EXPECT_GT(settled, 400);
  EXPECT_LT(settled, 750);
}

}  // namespace
}  // namespace tokenmill
