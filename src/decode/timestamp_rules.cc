#include "decode/timestamp_rules.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "decode/candidates.h"

namespace tokenmill {
namespace {

constexpr float kBanned = -std::numeric_limits<float>::infinity();

void ban(std::span<float> logits) { std::ranges::fill(logits, kBanned); }

float highest(std::span<const float> logits) {
  std::vector<Candidate> best;
  find_best(logits, 1, best);
  return best.empty() ? kBanned : best[0].score;
}

}  // namespace

float log_sum_exp(std::span<const float> logits) {
  // Even 50,000 terms this far below the highest change the result by under 0.0001.
  constexpr float kNegligible = 20;
  const float top = highest(logits);
  float sum = 0;
  for (const float logit : logits) {
    if (logit > top - kNegligible) sum += std::exp(logit - top);
  }
  return top + std::log(sum);
}

void TimestampRules::apply(std::span<const int32_t> written, std::span<float> logits) const {
  const std::span<float> others = logits.first(first_timestamp);
  const std::span<float> timestamps = logits.subspan(first_timestamp);
  for (const int32_t token : suppressed) logits[token] = kBanned;
  ban(others.subspan(end_token + 1));

  const auto backwards = written | std::views::reverse;
  const auto latest =
      std::ranges::find_if(backwards, [this](int32_t token) { return is_timestamp(token); });
  if (latest == backwards.end()) {
    ban(others);
    ban(timestamps.subspan(std::min(max_initial_timestamp + 1, timestamps.size())));
    return;
  }
  const bool in_text = latest != backwards.begin();
  if (!in_text && (written.size() == 1 || is_timestamp(backwards[1]))) {
    return ban(timestamps);  // a segment has just begun
  }
  // A segment ends later than it began, and the next may begin at once.
  ban(timestamps.first(*latest - first_timestamp + in_text));
  if (!in_text) ban(others.first(end_token));
  // The likelihood of a timestamp is spread over many neighbours, so they vote together.
  if (log_sum_exp(timestamps) > highest(others)) ban(others);
}

}  // namespace tokenmill
