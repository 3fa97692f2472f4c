#include "decode/penalties.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace tokenmill {
namespace {

constexpr float kBanned = -std::numeric_limits<float>::infinity();

// Bans each token that has followed the row's last `size - 1` tokens before.
void ban_repeated_ngrams(std::span<const int32_t> tokens, size_t size, std::span<float> scores) {
  if (tokens.size() < size) return;
  const std::span ending = tokens.last(size - 1);
  for (size_t start = 0; start + size <= tokens.size(); ++start) {
    if (std::ranges::equal(ending, tokens.subspan(start, size - 1))) {
      scores[tokens[start + size - 1]] = kBanned;
    }
  }
}

}  // namespace

std::span<const float> penalise(std::span<const float> logits, const History& history,
                                const SearchOptions& options, std::vector<float>& buffer) {
  const bool too_short = std::cmp_less(history.length, options.min_length);
  const float penalty = options.repetition_penalty;
  if (!too_short && penalty == 1 && options.no_repeat_ngram_size <= 0) return logits;

  buffer.assign(logits.begin(), logits.end());
  if (penalty != 1) {
    // Reading from `logits` penalises a token once, however often it has come.
    for (const int32_t token : history.tokens) {
      buffer[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
    }
  }
  if (options.no_repeat_ngram_size > 0) {
    ban_repeated_ngrams(history.tokens, options.no_repeat_ngram_size, buffer);
  }
  for (const int32_t eos : history.eos_ids) {
    if (too_short && static_cast<size_t>(eos) < buffer.size()) buffer[eos] = kBanned;
  }
  return buffer;
}

}  // namespace tokenmill
