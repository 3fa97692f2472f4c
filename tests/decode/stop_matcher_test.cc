#include "decode/stop_matcher.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <tuple>

#include "support/expect_error.h"

namespace tokenmill {
namespace {

using Stops = std::vector<std::string>;

// The start, size and index of the first match that ends after `from`.
std::optional<std::tuple<size_t, size_t, size_t>> plain_match(std::string_view text, size_t from,
                                                              const Stops& stops) {
  std::vector<std::tuple<size_t, size_t, size_t>> all;
  for (size_t start = 0; start < text.size(); ++start) {
    for (size_t index = 0; index < stops.size(); ++index) {
      const std::string& stop = stops[index];
      if (start + stop.size() > from && text.substr(start).starts_with(stop)) {
        all.emplace_back(start, stop.size(), index);
      }
    }
  }
  return all.empty() ? std::nullopt : std::optional(std::ranges::min(all));
}

size_t plain_undecided(std::string_view text, const Stops& stops) {
  const auto is_longer_match = [&](const std::string& stop) {
    return stop.size() > text.size() && stop.starts_with(text);
  };
  while (std::ranges::none_of(stops, is_longer_match)) text.remove_prefix(1);
  return text.size();
}

TEST(StopMatcher, AgreesWithAPlainSearchHoweverTheTextIsCut) {
  std::mt19937 random(1);
  const auto word = [&](size_t size) {
    std::string text;
    while (text.size() < size) text += "aab"[random() % 3];
    return text;
  };
  for (int round = 0; round < 300; ++round) {
    Stops stops(1 + random() % 4);
    for (std::string& stop : stops) stop = word(1 + random() % 7);
    StopMatcher matcher(stops);
    std::string text;
    while (text.size() < 30) {
      const std::string piece = word(random() % 5);
      text += piece;
      const auto expected = plain_match(text, text.size() - piece.size(), stops);
      const auto match = matcher.feed(piece);
      ASSERT_EQ(match.has_value(), expected.has_value()) << text;
      ASSERT_EQ(matcher.undecided(), plain_undecided(text, stops)) << text;
      if (!match) continue;
      ASSERT_EQ(text.size() - match->tail, std::get<0>(*expected)) << text;
      ASSERT_EQ(match->index, std::get<2>(*expected)) << text;
    }
  }
}

TEST(StopMatcher, ForgetsTheTextOnARestart) {
  StopMatcher matcher(Stops{"ab"});
  matcher.feed("a");
  matcher.restart();
  EXPECT_FALSE(matcher.feed("b"));
}

TEST(StopMatcher, RefusesWhatIsPastItsLimits) {
  EXPECT_NO_THROW(StopMatcher(Stops(16, std::string(1024, 'a'))));
  EXPECT_TRUE(fails_with("17 stop strings", [] { return StopMatcher(Stops(17, "a")); }));
  EXPECT_TRUE(
      fails_with("16385 bytes", [] { return StopMatcher(Stops(1, std::string(16385, 'a'))); }));
  EXPECT_TRUE(fails_with("stop string 1 is empty", [] { return StopMatcher(Stops({"a", ""})); }));
}

}  // namespace
}  // namespace tokenmill
