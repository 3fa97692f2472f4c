#include "decode/softmax.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace tokenmill {
namespace {

TEST(TotalWeight, MatchesTheSumInDoubles) {
  std::mt19937 random(0);
  for (const size_t size : {1, 31, 32, 33, 51865}) {
    for (const float spread : {0.1F, 3.0F, 100.0F}) {
      std::vector<float> scores(size);
      for (float& score : scores) score = std::normal_distribution<float>(7, spread)(random);
      const float best = std::ranges::max(scores);
      double expected = 0;
      for (const double score : scores) expected += std::exp(score - best);
      EXPECT_NEAR(total_weight(scores, best), expected, 1e-6 * expected) << size << ' ' << spread;
    }
  }
}

TEST(TotalWeight, GivesBannedTokensNothingAndKeepsANaN) {
  std::vector<float> scores(70, -INFINITY);
  scores[5] = 2;
  EXPECT_EQ(total_weight(scores, 2), 1);
  scores[40] = NAN;
  EXPECT_TRUE(std::isnan(total_weight(scores, 2)));
}

}  // namespace
}  // namespace tokenmill
