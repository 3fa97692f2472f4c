#include "decode/penalties.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace tokenmill {
namespace {

// A config's pad and EOS ids need not be in the vocabulary.
void ban(int32_t token, std::span<float> scores) {
  if (static_cast<size_t>(token) >= scores.size()) return;
  scores[token] = -std::numeric_limits<float>::infinity();
}

// Bans each token that has followed the row's last `size - 1` tokens before.
void ban_repeated_ngrams(std::span<const int32_t> tokens, size_t size, std::span<float> scores) {
  if (tokens.size() < size) return;
  const std::span ending = tokens.last(size - 1);
  for (size_t start = 0; start + size <= tokens.size(); ++start) {
    if (std::ranges::equal(ending, tokens.subspan(start, size - 1))) {
      ban(tokens[start + size - 1], scores);
    }
  }
}

}  // namespace

std::span<const float> penalise(std::span<const float> logits, std::span<const int32_t> tokens,
                                std::span<const int32_t> eos_ids, const SearchOptions& options,
                                std::vector<float>& buffer) {
  const bool too_short = std::cmp_less(tokens.size(), options.min_length);
  const float penalty = options.repetition_penalty;
  if (!too_short && penalty == 1 && options.no_repeat_ngram_size <= 0) return logits;

  buffer.assign(logits.begin(), logits.end());
  if (penalty != 1) {
    // Reading from `logits` penalises a token once, however often it has come.
    for (const int32_t token : tokens) {
      if (static_cast<size_t>(token) >= logits.size()) continue;
      buffer[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
    }
  }
  if (options.no_repeat_ngram_size > 0) {
    ban_repeated_ngrams(tokens, options.no_repeat_ngram_size, buffer);
  }
  for (const int32_t eos : eos_ids) {
    if (too_short) ban(eos, buffer);
  }
  return buffer;
}

}  // namespace tokenmill
