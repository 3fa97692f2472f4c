#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tokenmill {

// Keeps Whisper to its grammar: segments of text, each between two timestamps, in order of time.
// Its vocabulary has the text, the end token, tokens for prompts, and then the timestamps.
struct TimestampRules {
  bool is_timestamp(int32_t token) const { return token >= first_timestamp; }

  // Bans each token that may not follow those `written` since the prompt.
  void apply(std::span<const int32_t> written, std::span<float> logits) const;

  int32_t end_token = 0;
  int32_t first_timestamp = 0;
  size_t max_initial_timestamp = 50;  // a second
  std::vector<int32_t> suppressed;    // such as the brackets around "[Music]"
};

// The log of the sum of the exponentials: a token's logit less this is its log probability.
float log_sum_exp(std::span<const float> logits);

}  // namespace tokenmill
